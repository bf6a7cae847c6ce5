// kuma.js URL TOKEN: set up a fresh Uptime Kuma with one push monitor, print
// "ready", and then print each of the monitor's beats as its dashboard gets them.
const [url, pushToken] = process.argv.slice(2);
const socket = require("socket.io-client").io(url, { transports: ["websocket"] });
const password = require("crypto").randomUUID();

const call = (event, ...args) =>
  new Promise((resolve, reject) => socket.emit(event, ...args, (r) => (r.ok ? resolve(r) : reject(new Error(r.msg)))));

socket.on("heartbeat", (beat) => console.log(beat.status === 1 ? "up" : "down", beat.msg));
socket.once("setup", async () => {
  await new Promise((resolve) => setTimeout(resolve, 1000)); // its handlers come just after this event
  await call("setup", "headroom", password);
  await call("login", { username: "headroom", password });
  await call("add", {
    type: "push", name: "host", pushToken, interval: 20, retryInterval: 20, maxretries: 0,
    accepted_statuscodes: ["200-299"], notificationIDList: {},
  });
  console.log("ready");
});
