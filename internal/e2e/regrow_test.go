//go:build integration

package e2e

import (
	"testing"

	"headroom/internal/human"
)

// This waits out the real half minute of calm.
func TestCacheRegrowsOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[cache]\nmax_memory = \"8MiB\"\nmin_memory = \"8000KiB\"")
	s.start()
	s.fillCache(8 * human.MiB)
	s.host.SetAvailable(15)
	s.eventually("status warns", s.cacheSizeWarns)
	s.host.SetAvailable(60)
	s.awaitLog("the cache may hold its full 8 MiB again")
	s.eventually("the warning clears", func() bool { return !s.cacheSizeWarns() && s.status().Cache.LimitBytes == 8*human.MiB })
}
