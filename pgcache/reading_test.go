package pgcache

import (
	"net"
	"testing"
	"time"
)

func TestActivityCoversAWindowAndNeverAReset(t *testing.T) {
	var w window
	r := Reading{Pool: Pool{Buffers: 1000}, Time: time.Unix(0, 0), Allocations: 1e9, Hits: 1e9}
	step := func(allocations, hits int64) *Activity {
		r.Time = r.Time.Add(DefaultPoll)
		r.Allocations, r.Reads, r.Hits = r.Allocations+allocations, r.Reads+allocations, r.Hits+hits
		return w.add(r)
	}
	if step(0, 0) != nil {
		t.Error("one reading gave a rate since the server's start")
	}
	var got *Activity
	for range 20 {
		got = step(500, 1500)
	}
	if ratio, ok := got.HitRatio(); got.Window != Window || got.Turnover != 3 || !ok || ratio != 0.75 {
		t.Errorf("busy: %+v", got)
	}
	for range Window / DefaultPoll {
		got = step(0, 5)
	}
	if _, ok := got.HitRatio(); got.Turnover != 0 || ok {
		t.Errorf("idle: %+v", got)
	}
	if got := step(0, -100); got != nil {
		t.Errorf("across a reset: %+v", got)
	}
	r.Started = r.Time
	if got := step(1, 1); got != nil {
		t.Errorf("across a restart: %+v", got)
	}
}

func TestOnlyAServerAtAnotherAddressIsRemote(t *testing.T) {
	tcp := func(ip string) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip)} }
	if remote(&net.UnixAddr{}, &net.UnixAddr{}) || remote(tcp("127.0.0.1"), tcp("127.0.1.1")) || remote(tcp("192.0.2.1"), tcp("192.0.2.1")) {
		t.Error("a server on this host counts as remote")
	}
	if !remote(tcp("192.0.2.1"), tcp("192.0.2.2")) {
		t.Error("a server elsewhere counts as local")
	}
}
