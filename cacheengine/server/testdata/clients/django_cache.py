"""Django's own Redis cache backend."""

import os

from django.conf import settings

settings.configure(
    CACHES={"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": os.environ["CACHE_URL"]}}
)

from django.core.cache import cache  # noqa: E402

cache.set("page", {"title": "Home"}, 1000)
assert cache.get("page") == {"title": "Home"} and cache.has_key("page")
assert not cache.add("page", "other") and cache.add("count", 1)
assert cache.incr("count", 4) == 5 and cache.decr("count") == 4
assert cache.get_or_set("lazy", lambda: "made") == "made"
assert cache.touch("page", None) and cache.touch("page", 500) and not cache.touch("missing")

many = {f"key{i}": i for i in range(1000)}
assert cache.set_many(many) == [] and cache.get_many(many) == many
cache.delete_many(many)
assert cache.get_many(many) == {}

assert cache.incr_version("page") == 2 and cache.get("page") is None
cache.set("gone", 1, 0)
assert cache.get("gone") is None
assert cache.delete("lazy")
cache.clear()
assert cache.get("count") is None
