package loading

import "context"

// Invalidate drops the keys' values. Call it after changing the origin. A load that began earlier
// stores nothing, and no Get that begins later receives its result.
func (c *Cache[K, V]) Invalidate(keys ...K) {
	for _, key := range keys {
		c.store.Delete(c.config.Key(key))
	}
}

// InvalidateTags does the same for every value with one of the tags, in all the caches that share
// the engine. Its cost does not depend on how many there are.
func (c *Cache[K, V]) InvalidateTags(tags ...string) { c.store.Invalidate(tags...) }

// InvalidateAll does the same for every value in this cache.
func (c *Cache[K, V]) InvalidateAll() { c.store.Clear() }

// Activate makes version the current one, and invalidates all that was loaded under older ones.
// A version that is not newer changes nothing, so announcements may repeat or arrive out of order;
// the result says whether it was. A cache starts at version 0.
func (c *Cache[K, V]) Activate(version uint64) bool {
	c.versionMu.Lock()
	defer c.versionMu.Unlock()
	if version <= c.version {
		return false
	}
	c.version = version
	c.store.Clear()
	return true
}

// Version returns the current version.
func (c *Cache[K, V]) Version() uint64 {
	c.versionMu.Lock()
	defer c.versionMu.Unlock()
	return c.version
}

type versionKey struct{}

// Version tells a loader, from its context, which version to load.
func Version(ctx context.Context) uint64 {
	version, _ := ctx.Value(versionKey{}).(uint64)
	return version
}
