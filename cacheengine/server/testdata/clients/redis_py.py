"""redis-py with its default options, over the socket and over TCP."""

import os

import redis

for r in (
    redis.Redis(unix_socket_path=os.environ["CACHE_SOCKET"], password=os.environ["CACHE_PASSWORD"]),
    redis.Redis.from_url(os.environ["CACHE_URL"] + "/3", protocol=3),
):
    assert r.ping()
    assert r.info()["redis_mode"] == "standalone"
    assert r.config_get("maxmemory-policy") == {"maxmemory-policy": "allkeys-lru"}
    assert r.command()["get"]["arity"] == 2
    assert r.set("k", b"\x00\xff", ex=1000) and r.get("k") == b"\x00\xff"
    assert r.set("k", "other", nx=True) is None
    assert 0 < r.ttl("k") <= 1000
    assert r.incrby("n", 5) == 5 and r.incrbyfloat("n", 0.5) == 5.5
    assert r.hset("h", mapping={"a": 1, "b": 2}) == 2
    assert r.hgetall("h") == dict(r.hscan_iter("h")) == {b"a": b"1", b"b": b"2"}

    # redis-py writes a whole pipeline before it reads, in a transaction or not.
    for transaction in (True, False):
        pipe = r.pipeline(transaction=transaction)
        for i in range(10_000):
            pipe.set(f"bulk:{i}", "x" * 50).get(f"bulk:{i}")
        assert pipe.execute() == [True, b"x" * 50] * 10_000
    assert len(set(r.scan_iter("bulk:*", count=500))) == 10_000

    with r.pipeline() as pipe:
        pipe.watch("n")
        r.set("n", 1)
        pipe.multi()
        pipe.incr("n")
        try:
            pipe.execute()
            raise AssertionError("the transaction ignored a write")
        except redis.WatchError:
            pass

    with r.pubsub() as listener:
        listener.subscribe("news")
        assert listener.get_message(timeout=60)["type"] == "subscribe"
        assert r.publish("news", "hello") == 1
        assert listener.get_message(timeout=60)["data"] == b"hello"
        listener.unsubscribe()
        assert listener.get_message(timeout=60)["type"] == "unsubscribe"

    assert r.flushdb() and r.dbsize() == 0
