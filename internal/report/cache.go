package report

import (
	"headroom/internal/agent"
	"headroom/internal/cachehost"
	"headroom/internal/human"
)

func (p *Printer) cache(s agent.Status) {
	c := s.Cache
	if c == nil {
		return
	}
	p.Row("cache", Plain, "%s in %s of %s, %s", human.Count(c.Entries, "entry", "entries"), human.Bytes(c.ResidentBytes), human.Bytes(c.LimitBytes), c.Policy)
	if reads := c.Hits + c.Misses; reads+c.Evictions+c.Expirations > 0 {
		p.Row("cache use", Plain, "%s hit of %s; %d evicted, %d expired",
			human.Percent(float64(c.Hits)/float64(max(reads, 1))), human.Count(reads, "read", "reads"), c.Evictions, c.Expirations)
	}
	if len(c.Listen) > 0 {
		p.Row("cache clients", Plain, "%d of at most %d, on %s", c.Clients, c.MaxClients, cachehost.Join(c.Listen))
	}
	if c.TooLarge+c.RejectedClients+c.SlowClients > 0 {
		p.Row("cache refusals", Yellow, "%d too large, %s over the limit, %d closed as too slow; docs/cache.md gives the limits",
			c.TooLarge, human.Count(c.RejectedClients, "client", "clients"), c.SlowClients)
	}
}
