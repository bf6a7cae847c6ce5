package config

import (
	"fmt"
	"path/filepath"
	"slices"

	"headroom/cacheengine"
	"headroom/internal/cachehost"
	"headroom/internal/human"
)

// CacheSocket is the name of the cache's default socket, in the runtime directory.
const CacheSocket = "cache.sock"

func readCache(root *table, c *Config) {
	t, cache := root.table("cache"), &c.Cache
	cache.Listen = t.addresses("listen", cachehost.Address{Network: "unix", Name: filepath.Join(c.RuntimeDir, CacheSocket)})
	cache.MaxMemory = t.cacheSize("max_memory", human.Amount{Fraction: 0.07})
	cache.MinMemory = t.cacheSize("min_memory", human.Amount{Bytes: 4 * human.MiB})
	if least, most := cache.MinMemory, cache.MaxMemory; t.has("min_memory") && t.has("max_memory") &&
		(least.Bytes > most.Bytes && most.Bytes > 0 || least.Fraction > most.Fraction && most.Fraction > 0) {
		t.fail("min_memory", "%s is more than max_memory, %s; lower the one or raise the other", least, most)
	}
	if err := cache.Policy.UnmarshalText([]byte(t.text("policy", cacheengine.LRU.String()))); err != nil {
		t.fail("policy", "%v", err)
	}
	cache.Samples = t.integer("samples", cacheengine.DefaultSamples, 1, cacheengine.MaxSamples)
	cache.Password, _ = t.secret("password", "cache-password")
	cache.TCPWithoutPassword = t.boolean("tcp_without_password", false)
	cache.Jitter, cache.Notify = readJitter(t), readNotify(t)

	// A password that is kept elsewhere is unknown to a reading without secrets.
	open := cache.Password == "" && !cache.TCPWithoutPassword && t.doc.secrets == WithSecrets
	if i := slices.IndexFunc(cache.Listen, cachehost.Address.IsTCP); i >= 0 && open && !t.has("password_file") {
		t.fail("listen", "%q needs a password, even on loopback, since any local user or web page can reach it; "+
			"set password or password_file, or write tcp_without_password = true", cache.Listen[i])
	}
}

func (t *table) addresses(key string, fallback cachehost.Address) (list []cachehost.Address) {
	if !t.has(key) {
		return []cachehost.Address{fallback}
	}
	for _, text := range t.texts(key, nil) {
		address, err := cachehost.ParseAddress(text)
		if err != nil {
			t.fail(key, `%v; write, for example, "unix:/run/headroom/cache.sock" or "tcp:127.0.0.1:6379"`, err)
			continue
		}
		if !address.IsTCP() && !filepath.IsAbs(address.Name) {
			address.Name, _ = filepath.Abs(filepath.Join(filepath.Dir(t.doc.path), address.Name))
		}
		if !slices.Contains(list, address) {
			list = append(list, address)
		}
	}
	return list
}

// cacheSize reads a bound on the cache. Zero, which Redis takes for unlimited, is refused.
func (t *table) cacheSize(key string, fallback human.Amount) human.Amount {
	const mostShare = 0.9
	return parsed(t, key, fallback, `"32MiB" or "7%"`, func(text string) (human.Amount, error) {
		size, err := human.ParseAmount(text)
		switch {
		case text == "0" || err == nil && size.Fraction == 0 && size.Bytes < uint64(cacheengine.MinMemory):
			err = fmt.Errorf("is under %s (there is no unlimited setting, and listen = [] turns the cache off)", human.Bytes(int64(cacheengine.MinMemory)))
		case size.Bytes > uint64(cacheengine.MaxMemory):
			err = fmt.Errorf("is over %s", human.Bytes(cacheengine.MaxMemory))
		case size.Fraction > mostShare:
			err = fmt.Errorf("is over %s", human.Percent(mostShare))
		}
		return size, err
	})
}
