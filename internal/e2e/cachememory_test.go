package e2e

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/procfs"

	"headroom/cacheengine/server"
	"headroom/internal/human"
)

func (s *site) memory() procfs.ProcStatus {
	s.t.Helper()
	proc, err := procfs.NewProc(s.agent.Process.Pid)
	if err != nil {
		s.t.Fatal(err)
	}
	status, err := proc.NewStatus()
	if err != nil {
		s.t.Fatal(err)
	}
	return status
}

const boundLimit = 32 << 20

// startFullCache also returns the client that filled it, and the agent's memory before that.
func startFullCache(t *testing.T) (s *site, owner cacheClient, before procfs.ProcStatus) {
	if racing() {
		t.Skip("the race detector has memory of its own")
	}
	s = newSite(t, "[cache]\nmax_memory = '32MiB'")
	s.start()
	s.awaitLog("the host is healthy")
	before, owner = s.memory(), s.cache()
	value := strings.Repeat("v", 1000)
	for i := range 2 * boundLimit / len(value) {
		owner.send(redisRequest("SET", fmt.Sprint("fill", i), value))
		owner.reply()
	}
	return s, owner, before
}

// TestAThousandClientsStayWithinTheBound fills the cache, and then sets every
// kind of demanding client on it at once. Run it with -v for the figures.
func TestAThousandClientsStayWithinTheBound(t *testing.T) {
	const clients = 1000
	s, owner, before := startFullCache(t)
	small, large := strings.Repeat("s", 1000), strings.Repeat("L", 1<<20)
	owner.send(redisRequest("MSET", "small", small, "large", large) + redisRequest("HSET", "hash", "large", large))
	owner.reply()
	owner.reply()

	oversized, whole := redisRequest("SET", "huge", strings.Repeat(large, 8)), redisRequest("SET", "upload", large)
	reads := strings.Repeat(redisRequest("GET", "small"), 1000)
	var busy sync.WaitGroup
	for i := range clients - 1 {
		c := s.cache()
		switch i % 50 {
		case 0, 1, 2, 3, 4: // never read
			c.send(reads)
		case 5:
			c.send(redisRequest("GET", "large") + redisRequest("HGET", "hash", "large"))
		case 6: // never finish
			c.send(whole[:20_000])
		case 7:
			c.send("WATCH small\r\nMULTI\r\n" + strings.Repeat(redisRequest("SET", "queued", small), 20))
		case 8:
			c.send(redisRequest("SUBSCRIBE", fmt.Sprint("news", i%100)))
		case 9:
			busy.Go(func() { s.expectReply(c, oversized, "-ERR request too large") })
		default:
			busy.Go(func() {
				for j := range 20 {
					s.expectReply(c, redisRequest("SET", fmt.Sprint(i, ":", j), small), "+OK")
					s.expectReply(c, redisRequest("GET", "small"), small)
				}
			})
		}
	}
	busy.Wait()
	s.eventually("a large value finds room", func() bool {
		owner.send(whole)
		return owner.reply() == "+OK"
	})

	// One more sits on a large request, while another tries what might fill the Go heap.
	s.cache().send(redisRequest("SET", "held", large+large)[:2<<20])
	s.chatter(owner)

	s.expectWithinTheBound(before)
}

// TestOneClientAtTheBoundLeavesRoomForTheRest has a client borrow all the memory that is vacant.
func TestOneClientAtTheBoundLeavesRoomForTheRest(t *testing.T) {
	s, owner, before := startFullCache(t)
	largest := 4 << 20
	for ; ; largest -= 32 << 10 {
		if owner.send(redisRequest("SET", "largest", strings.Repeat("L", largest))); owner.reply() == "+OK" {
			break
		}
	}
	s.cache().send(redisRequest("SET", "held", strings.Repeat("L", largest))[:largest])
	s.chatter(owner)
	s.expectWithinTheBound(before)
}

// chatter repeats the commands that describe, copy, complain and remember.
func (s *site) chatter(c cacheClient) {
	long := strings.Repeat("n", 500)
	for i := range 600 {
		for _, request := range []string{
			"INFO", "CLIENT INFO", "CLIENT SETNAME " + long, "WATCH " + long, "UNWATCH", "LPUSH queue " + long, "INCRBYFLOAT sum 0.1",
			fmt.Sprint("COPY fill", 2*boundLimit/1000-1, " copy", i), "GET",
		} {
			if c.send(request + "\r\n"); c.reply() == io.EOF.Error() {
				s.t.Fatalf("%.20s ended the connection", request)
			}
		}
	}
}

func (s *site) expectWithinTheBound(before procfs.ProcStatus) {
	t := s.t
	growth, cache := s.memory().VmHWM-before.VmRSS, s.status().Cache
	t.Logf("peak resident growth is the limit and %s; %d clients were closed as slow, and %d requests refused",
		human.Bytes(float64(growth)-boundLimit), cache.SlowClients, cache.TooLarge)
	if cache.Evictions == 0 || growth > boundLimit+server.ClientMemory {
		t.Errorf("grew by %s, with %d evictions", human.Bytes(growth), cache.Evictions)
	}
}

// expectReply is ask for any goroutine.
func (s *site) expectReply(c cacheClient, request, wantPrefix string) {
	c.send(request)
	if got := c.reply(); !strings.HasPrefix(got, wantPrefix) {
		s.t.Errorf("%.40q: got %.100q", request, got)
	}
}
