// node-redis with its default options.
const assert = require("node:assert/strict");
const { createClient } = require("redis");

async function main() {
  const r = await createClient({ url: process.env.CACHE_URL }).connect();
  assert.equal(await r.set("k", "v", { EX: 1000 }), "OK");
  assert.deepEqual(await r.mGet(["k", "missing"]), ["v", null]);
  assert.equal(await r.hSet("h", { a: "1", b: "2" }), 2);
  assert.deepEqual({ ...(await r.hGetAll("h")) }, { a: "1", b: "2" });
  assert.deepEqual(await r.multi().incr("n").get("k").exec(), [1, "v"]);

  await Promise.all(Array.from({ length: 5000 }, (_, i) => r.set(`bulk:${i}`, "x")));
  const found = new Set();
  for await (const keys of r.scanIterator({ MATCH: "bulk:*" })) keys.forEach((key) => found.add(key));
  assert.equal(found.size, 5000);

  const listener = await r.duplicate().connect();
  let hear;
  const heard = new Promise((resolve) => (hear = resolve));
  await listener.subscribe("news", hear);
  assert.equal(await r.publish("news", "hello"), 1);
  assert.equal(await heard, "hello");
  await Promise.all([listener.close(), r.close()]);
}

main();
