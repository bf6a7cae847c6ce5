package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"headroom/internal/advice"
	"headroom/internal/fakehost"
	"headroom/internal/forecast"
	"headroom/internal/health"
)

func (r *receiver) warningSection(grace string) string {
	return strings.Replace(r.section(grace), "heartbeat", "warning_heartbeat", 1)
}

// passTo moves the host's clock on, and waits for a sample of that much available memory.
func (s *site) passTo(uptime, percent float64) {
	s.t.Helper()
	s.host.SetCounters(fakehost.Counters{UptimeSeconds: uptime})
	s.host.SetAvailable(percent)
	s.eventually("the agent samples", func() bool {
		m := s.status().Memory
		return m != nil && m.Available == uint64(fakehost.TotalKiB*percent/100)*1024
	})
}

func TestALeakIsNamedAndSilencesOnlyTheWarningHeartbeat(t *testing.T) {
	const leaky = "system.slice/leaky.service"
	second := newReceiver(t)
	s, first := armed(t, "1s", second.warningSection("1s"))
	second.awaitPing(s)
	for step := range 44 { // 1% each 30 s, to 17%
		s.host.SetUnit(leaky, fakehost.Unit{Anon: uint64(10 + 5*step)})
		s.passTo(float64(130+30*step), float64(60-step))
	}
	status := s.status()
	if f := status.Forecasts; status.State != health.Warning || len(f) != 1 || f[0].SecondsLeft < 150 || f[0].SecondsLeft > 270 {
		t.Fatalf("210 s before the threshold: %+v", status)
	}
	s.eventually("the warning names the service", func() bool {
		return strings.Contains(s.status().Find(forecast.LeakCheck).Message, "leaky.service has gained the most")
	})
	second.expectSilence(s)
	if text := first.awaitPing(s).text; !strings.Contains(text, "warning: leak") || strings.Contains(s.log(), "incident") {
		t.Errorf("the main heartbeat says %q", text)
	}
	s.passTo(2000, 60)
	second.awaitPing(s)
}

func TestTheWarningHeartbeatOwesSilenceOfItsOwnAcrossARestart(t *testing.T) {
	second := newReceiver(t)
	s, first := armed(t, "1h", second.warningSection("1h")+"[oom_kill]\nwarn_only = true")
	second.awaitPing(s)
	s.host.SetCounters(fakehost.Counters{UptimeSeconds: 101, OOMKills: 1})
	s.awaitLog("warning heartbeat: ping withheld")
	s.stop()
	s.start()
	first.awaitPing(s)
	second.expectSilence(s)
	s.expect(0, "cleared", "ack")
	second.awaitPing(s)
	s.expect(0, "withheld", "drill")
	second.expectSilence(s)
}

func TestADeadServiceStopsThePingWithOrWithoutTheDaemon(t *testing.T) {
	app := newReceiver(t)
	s, r := armed(t, "1s", fmt.Sprintf("[[service]]\nname = \"app\"\nurl = %q\ninterval = \"100ms\"\ntimeout = \"30s\"", app.url))
	app.failWith.Store(http.StatusBadGateway)
	s.awaitLog("incident: service:app")
	r.expectSilence(s)
	s.expect(2, "502 Bad Gateway", "check")
	app.failWith.Store(0)
	r.awaitPing(s)
	s.stop()
	s.expect(0, "ping accepted", "ping")
	app.failWith.Store(http.StatusBadGateway)
	s.expect(2, "service:app is unhealthy", "ping")
}

// readThrough reads hundreds of keys, evenly over about 3 MiB, and caches each miss for an hour.
func (s *site) readThrough(hundreds int) {
	s.t.Helper()
	client, random, value := s.fillCache(0), rand.New(rand.NewPCG(1, 2)), strings.Repeat("v", 1000)
	for range hundreds {
		reads, writes, keys := client.Pipeline(), client.Pipeline(), make([]string, 100)
		for i := range keys {
			keys[i] = fmt.Sprint("page:", random.IntN(3000))
			reads.Get(s.t.Context(), keys[i])
		}
		replies, _ := reads.Exec(s.t.Context()) // a miss is an error
		for i, reply := range replies {
			if reply.Err() != nil {
				writes.Do(s.t.Context(), "SET", keys[i], value, "EX", 3600)
			}
		}
		if _, err := writes.Exec(s.t.Context()); err != nil {
			s.t.Fatal(err)
		}
	}
}

func TestAdviseGivesSettingsThatTheAgentTakes(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[cache]\nmax_memory = \"2MiB\"")
	s.expect(1, "too little evidence", "advise")
	s.start()
	s.expect(0, "0 reads so far", "advise")
	s.readThrough(200)
	out, _ := s.run("advise", "--json")
	var r advice.Report
	if err := json.Unmarshal([]byte(out), &r); err != nil || r.WorkingSet < 2700<<10 || r.WorkingSet > 4<<20 {
		t.Fatalf("%v\n%s", err, out)
	}
	settings := "[cache]\n"
	for _, f := range r.Findings {
		settings += f.Setting + "\n"
	}
	if !strings.Contains(settings, "max_memory") || !strings.Contains(settings, "jitter") {
		t.Fatal(out)
	}
	s.configure(settings)
	s.expect(0, "is valid", "config", "check")
	text, _ := s.run("advise")
	t.Log("\n" + text)
}

func TestACacheThrashingUnderItsWorkingSetWarns(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[cache]\nmax_memory = \"1MiB\"")
	s.start()
	for minute := 1; s.status().Find(forecast.CacheThrashingCheck).State != health.Warning; minute++ {
		if minute > 15 {
			t.Fatalf("no warning: %+v", s.status().Checks)
		}
		s.readThrough(40)
		for i, seconds := range []int{0, 0, 61} { // the loop has the cache's figures a sample late
			s.passTo(float64(39+61*minute+seconds), float64(60+i))
		}
	}
	s.expect(1, "and the limit 1 MiB", "status")
}
