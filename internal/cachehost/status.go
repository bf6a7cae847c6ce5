package cachehost

import "time"

// statusPatience is how long Status waits for a cache that is busy.
const statusPatience = time.Second

// Status is a running cache's figures.
type Status struct {
	Listen []Address `json:"listen"`
	Policy string    `json:"policy"`

	Entries       int64 `json:"entries"`
	UsedBytes     int64 `json:"used_bytes"`
	ResidentBytes int64 `json:"resident_bytes"`
	// LimitBytes is below MaxBytes while the cache is giving way.
	LimitBytes int64 `json:"limit_bytes"`
	MinBytes   int64 `json:"min_bytes"`
	MaxBytes   int64 `json:"max_bytes"`

	Hits        uint64 `json:"hits"`
	Misses      uint64 `json:"misses"`
	Evictions   uint64 `json:"evictions"`
	Expirations uint64 `json:"expirations"`
	Commands    uint64 `json:"commands"`
	// TooLarge counts the values, requests and replies that were refused for their size.
	TooLarge uint64 `json:"too_large"`

	Clients     int `json:"clients"`
	MaxClients  int `json:"max_clients"`
	ClientBytes int `json:"client_bytes"`
	// RejectedClients came when there were MaxClients; SlowClients were closed.
	RejectedClients uint64 `json:"rejected_clients"`
	SlowClients     uint64 `json:"slow_clients"`
}

// Status returns the figures, or nil if there is no cache. It may wait for the
// command that the cache is running, so the sampling loop calls Recent instead.
func (h *Host) Status() *Status {
	fresh := make(chan *Status, 1)
	go func() { fresh <- h.State().status() }()
	select {
	case s := <-fresh:
		return s
	case <-time.After(statusPatience):
		return h.recent.Load()
	}
}

// Recent returns the figures as of its previous call, and never blocks.
func (h *Host) Recent() *Status {
	defer signal(h.asked)
	return h.recent.Load()
}

func (s *State) status() *Status {
	if s.Cache == nil {
		return nil
	}
	store, clients := s.Cache.Stats(), s.Server.Stats()
	return &Status{
		Listen: append([]Address{}, s.Listening...), Policy: store.Policy.String(),
		Entries: store.Entries, UsedBytes: store.UsedBytes, ResidentBytes: store.ResidentBytes,
		LimitBytes: store.Limit, MinBytes: s.MinMemory, MaxBytes: s.MaxMemory,
		Hits: store.Hits, Misses: store.Misses, Evictions: store.Evictions, Expirations: store.Expirations,
		Commands: clients.Commands, TooLarge: clients.TooLarge,
		Clients: clients.Clients, MaxClients: clients.MaxClients, ClientBytes: clients.ClientBytes,
		RejectedClients: clients.Rejected, SlowClients: clients.Shed,
	}
}
