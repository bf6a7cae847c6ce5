# Rails's Redis cache store. It swallows connection errors unless told not to.
require "active_support"
require "active_support/cache"
require "active_support/core_ext/numeric/time"

def same(got, want)
  raise "got #{got.inspect}, want #{want.inspect}" unless got == want
end

[nil, "app"].each do |namespace|
  cache = ActiveSupport::Cache.lookup_store(:redis_cache_store, url: ENV.fetch("CACHE_URL"), namespace: namespace,
    error_handler: ->(exception:, **) { raise exception })

  same cache.fetch("page", expires_in: 1.hour) { { title: "Home" } }, { title: "Home" }
  same cache.fetch("page") { raise "a hit ran the block" }, { title: "Home" }
  same !!cache.write("page", "other", unless_exist: true), false
  same cache.exist?("page"), true

  cache.write("large", Random.new(1).bytes(500_000))
  same cache.read("large"), Random.new(1).bytes(500_000)

  cache.write_multi({ "a" => 1, "b" => 2 })
  same cache.read_multi("a", "b", "c"), { "a" => 1, "b" => 2 }
  same cache.fetch_multi("a", "c") { |key| key.upcase }, { "a" => 1, "c" => "C" }
  same cache.increment("count", 5, expires_in: 1.hour), 5
  same cache.decrement("count"), 4

  cache.delete_matched("pa*")
  same cache.read("page"), nil
  same cache.delete_multi(%w[a b]), 2
  cache.clear
  same cache.read("c"), nil
end
