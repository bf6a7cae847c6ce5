package server

import (
	"slices"
	"time"

	"headroom/cacheengine/internal/lease"
)

// Jitter shortens the TTLs of the keys with a prefix, each by a random part of up to Share, so that
// keys written together do not expire together.
type Jitter struct {
	Prefix string
	Share  float64
}

// SetJitter replaces the rules; there are none at first. The longest matching prefix wins. They
// apply to relative TTLs in SET, SETEX, PSETEX and LEASE.SET, but not to SET NX, which takes locks.
func (s *Server) SetJitter(rules []Jitter) {
	rules = slices.Clone(rules)
	slices.SortStableFunc(rules, func(a, b Jitter) int { return len(b.Prefix) - len(a.Prefix) })
	s.loop.Do(func() { s.jitter = rules })
}

// jittered brings a deadline that is still to come forward, if a rule covers the key.
func (c *session) jittered(key []byte, deadline int64) int64 {
	for _, rule := range c.server.jitter {
		if hasPrefix(key, rule.Prefix) {
			ttl := time.Duration(min(deadline-c.tx.Now(), maxTTL.Milliseconds())) * time.Millisecond
			return deadline - (ttl - lease.Shorten(ttl, min(max(rule.Share, 0), 1))).Milliseconds()
		}
	}
	return deadline
}

func hasPrefix(key []byte, prefix string) bool {
	return len(key) >= len(prefix) && string(key[:len(prefix)]) == prefix
}
