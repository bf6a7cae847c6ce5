// ioredis with its default options, which include a readiness check on INFO.
const assert = require("node:assert/strict");
const { once } = require("node:events");
const Redis = require("ioredis");

async function main() {
  const r = new Redis({ path: process.env.CACHE_SOCKET, password: process.env.CACHE_PASSWORD });
  await once(r, "ready");
  assert.equal(await r.set("k", "v", "PX", 1000000, "NX"), "OK");
  assert.deepEqual(await r.getBuffer("k"), Buffer.from("v"));
  assert.equal(await r.hset("h", { a: "1" }), 1);
  assert.deepEqual(await r.hgetall("h"), { a: "1" });
  assert.deepEqual(await r.multi().incr("n").get("missing").exec(), [[null, 1], [null, null]]);
  assert.deepEqual(await r.pipeline().del("n").exists("n").exec(), [[null, 1], [null, 0]]);
  assert.deepEqual((await r.scanStream().toArray()).flat().sort(), ["h", "k"]);

  const listener = new Redis(process.env.CACHE_URL);
  await listener.subscribe("news");
  const heard = once(listener, "message");
  assert.equal(await r.publish("news", "hello"), 1);
  assert.deepEqual(await heard, ["news", "hello"]);
  await Promise.all([listener.quit(), r.quit()]);
}

main();
