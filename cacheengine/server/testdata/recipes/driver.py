import itertools
import sys

from redis import Redis

# RECIPE

client, loads = Redis(unix_socket_path=sys.argv[1]), itertools.count(1)


def read(key, **terms):
    return cached(client, key, lambda: f"é{next(loads)}", **terms)


seen = [read("held"), read("old"), read("key", tags=["tag"]), read("key")]
client.execute_command("TAG.DEL", "tag")
print(*seen, read("key"), read("other"))
