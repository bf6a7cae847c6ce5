<?php
// phpredis with its default options, on a plain and on a persistent connection.

function same($got, $want) {
    if ($got !== $want) {
        throw new Exception("got " . var_export($got, true) . ", want " . var_export($want, true));
    }
}

foreach (["connect", "pconnect", "pconnect"] as $connect) {
    $r = new Redis();
    same($r->$connect(getenv("CACHE_SOCKET")), true);
    same($r->auth(getenv("CACHE_PASSWORD")), true);
    same($r->select(2), true);
    same($r->info()["role"], "master");
    same($r->set("k", "v", ["nx", "ex" => 1000]), true);
    same($r->set("k", "w", ["nx"]), false);
    same($r->mGet(["k", "missing"]), ["v", false]);
    same($r->hMSet("h", ["a" => "1"]), true);
    same($r->hGetAll("h"), ["a" => "1"]);
    same($r->type("h"), Redis::REDIS_HASH);
    same($r->multi()->incr("n")->get("k")->exec(), [1, "v"]);
    same($r->pipeline()->incrByFloat("n", 0.5)->unlink("n")->exec(), [1.5, 1]);

    $found = [];
    $cursor = null;
    while (($keys = $r->scan($cursor)) !== false) {
        $found = array_merge($found, $keys);
    }
    sort($found);
    same($found, ["h", "k"]);
    same($r->flushDB(), true);
    unset($r);
}
