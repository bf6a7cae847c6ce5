package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// secret is in every ping URL, and must be in no output.
const secret = "5ec2e7aa-1111-2222-3333-444455556666"

// receiver answers as Healthchecks does, and keeps what it hears.
type receiver struct {
	url string
	// failWith is a status to answer with, in place of accepting.
	failWith atomic.Int32

	mu    sync.Mutex
	heard []ping
}

type ping struct {
	at                time.Time
	failure, accepted bool
	text              string
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.url = server.URL + "/ping/" + secret
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	status := int(r.failWith.Load())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard = append(r.heard, ping{time.Now(), strings.HasSuffix(request.URL.Path, "/fail"), status == 0, string(body)})
	if status != 0 {
		http.Error(w, "no page at "+request.URL.Path, status)
		return
	}
	fmt.Fprint(w, "OK")
}

// section configures a ping every second, with the given grace. Keys may follow it.
func (r *receiver) section(grace string) string {
	return fmt.Sprintf("[heartbeat]\nurl = %q\nschedule = \"@every 1s\"\ngrace = %q\n", r.url, grace)
}

// pings returns the attempts at healthy pings, and failures those at reports.
func (r *receiver) pings() []ping    { return r.matching(false) }
func (r *receiver) failures() []ping { return r.matching(true) }

func (r *receiver) matching(failure bool) []ping {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.heard), func(p ping) bool { return p.failure != failure })
}

// awaitPing waits for one more healthy ping, and returns it.
func (r *receiver) awaitPing(s *site) ping {
	s.t.Helper()
	before := len(r.pings())
	s.eventually("a ping arrives", func() bool { return len(r.pings()) > before })
	return r.pings()[before]
}

// expectSilence lets anything in flight land, then listens for several periods.
func (r *receiver) expectSilence(s *site) {
	s.t.Helper()
	time.Sleep(500 * time.Millisecond)
	before := len(r.pings())
	time.Sleep(2500 * time.Millisecond)
	if extra := len(r.pings()) - before; extra > 0 {
		s.t.Fatalf("%d pings left", extra)
	}
}

// longestGap is the most time that has passed between two healthy pings.
func (r *receiver) longestGap() (longest time.Duration) {
	pings := r.pings()
	for i := 1; i < len(pings); i++ {
		longest = max(longest, pings[i].at.Sub(pings[i-1].at))
	}
	return longest
}
