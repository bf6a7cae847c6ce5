package e2e

import (
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"unicode"

	"headroom/internal/fakehost"
)

const (
	metricsOn = "[metrics]\nlisten = \"127.0.0.1:0\"\n"
	oddName   = "a\"} 1\nforged{b=\"\x1b[2J\\"
)

var servingMetrics = regexp.MustCompile(`serving (http://\S+)`)

// scrape returns the page, once it has all the given text.
func (s *site) scrape(wanted ...string) (page string) {
	s.t.Helper()
	s.awaitLog("/metrics")
	for _, want := range wanted {
		s.eventually("the metrics have "+want, func() bool {
			response, err := http.Get(servingMetrics.FindStringSubmatch(s.log())[1])
			if err != nil {
				s.t.Fatal(err)
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			page = string(body)
			return strings.Contains(page, want)
		})
	}
	return page
}

func TestMetricsFollowTheHostAndKeepNamesAsText(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	s := newSite(t, r.section("1s")+metricsOn)
	s.host.SetUnit("system.slice/"+oddName+".service", fakehost.Unit{Anon: 50})
	s.start()
	s.scrape("headroom_state 0", `headroom_heartbeat_armed{heartbeat="main"} 1`, "headroom_cache_hits_total 0")
	s.host.SetAvailable(5)
	page := s.scrape(`headroom_check_state{check="memory"} 2`, "headroom_incidents_total 1", `headroom_consumer_memory_bytes{name="a\"} 1\\nforged`)
	if strings.Contains(page, secret) || strings.Contains(page, "\nforged") || strings.ContainsFunc(page, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Error(page)
	}
	s.host.Write("proc/meminfo", "")
	if page := s.scrape(`headroom_check_state{check="memory"} 3`); strings.Contains(page, "headroom_memory_available_bytes") {
		t.Error("memory that cannot be read has a figure")
	}
}

func TestATakenMetricsPortOnlyWarnsUntilAReloadMovesIt(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	s := newSite(t, "[metrics]\nlisten = \""+taken.Addr().String()+"\"")
	s.start()
	s.expect(1, "address already in use", "status")
	s.configure(metricsOn)
	s.signal(syscall.SIGHUP)
	s.scrape("headroom_state 0")
}
