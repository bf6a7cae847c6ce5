package agent

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/activation"

	"headroom/internal/cachehost"
	"headroom/internal/config"
	"headroom/internal/health"
	"headroom/internal/human"
)

// CacheCheck is the name of the check on the cache's sockets. The checks for its
// clients' troubles have this name, "_" and the warning's code.
const CacheCheck = "cache"

// assumedMemory sizes the cache on a host whose own memory cannot be read.
const assumedMemory = 512 * human.MiB

// startCache has the cache listening before the agent reports that it is ready.
func startCache(_ context.Context, a *Agent) (feature, error) {
	inherited, err := activation.Listeners()
	if err != nil {
		a.log.printf("the sockets from systemd cannot be used: %v", err)
	}
	total := uint64(assumedMemory)
	measure := func() uint64 {
		if memory := a.prober.Memory(); memory.OK() {
			total = memory.Value.Total
		}
		return total
	}
	a.cache = cachehost.Start(a.config.Cache, measure(), inherited, a.log.printf)
	return feature{
		judge: func(t *Tick) {
			t.Cache = a.cache.Recent()
			addCacheChecks(&t.Verdict, a.cache.State(), t.At)
		},
		status:  func(s *Status) { addCacheChecks(&s.Verdict, a.cache.State(), s.At) },
		reload:  func(c *config.Config) { a.cache.Reconfigure(c.Cache, measure()) },
		figures: func(s *Status) { s.Cache = a.cache.Status() },
		stop:    a.cache.Close,
	}, nil
}

// addCacheChecks adds those that v lacks, so that a status can be fresher than
// the last sample. They only warn: a fault in the cache leaves the host healthy.
func addCacheChecks(v *health.Verdict, cache *cachehost.State, now time.Time) {
	messages := map[string][]string{CacheCheck: cache.Problems}
	if cache.Notify != nil && cache.Notify.Problem() != "" {
		messages[CacheCheck+"_notify"] = []string{cache.Notify.Problem()}
	}
	if cache.Server != nil {
		for _, w := range cache.Server.Warnings(now) {
			name := CacheCheck + "_" + w.Code
			messages[name] = append(messages[name], w.Message)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(messages)) {
		if len(messages[name]) > 0 && v.Find(name).State == health.NotApplicable {
			v.Add(health.Check{Name: name, State: health.Warning, Message: strings.Join(messages[name], ". Also ")})
		}
	}
}
