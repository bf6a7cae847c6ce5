package e2e

import (
	"encoding/csv"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"headroom/internal/fakehost"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/internal/why"
)

// explanation returns that of the latest incident, or an empty one.
func (s *site) explanation() (x why.Explanation) {
	s.t.Helper()
	out, _ := s.run("why", "--json")
	if err := json.Unmarshal([]byte(out), &struct{ Explanation *why.Explanation }{&x}); err != nil {
		s.t.Fatalf("why: %v\n%s", err, out)
	}
	return x
}

func (s *site) awaitCause(cause string) {
	s.t.Helper()
	s.eventually("why tells of "+cause, func() bool { return slices.Contains(s.explanation().Causes, cause) })
}

func (s *site) awaitHolder(name string, mib uint64) {
	s.t.Helper()
	s.eventually("top shows "+name, func() bool {
		out, _ := s.run("top", "--json")
		var view struct {
			Holders struct {
				List []struct {
					Name  string
					Bytes uint64
				}
			}
		}
		return json.Unmarshal([]byte(out), &view) == nil && len(view.Holders.List) > 0 &&
			strings.Contains(view.Holders.List[0].Name, name) && view.Holders.List[0].Bytes == mib<<20
	})
}

func TestWhyNamesTheServiceThatLeakedUntilItWasKilledAndTheHostRebooted(t *testing.T) {
	t.Parallel()
	const leaky = "system.slice/leaky.service"
	r := newReceiver(t)
	s := newSite(t, "sustain = \"1s\"\n"+r.section("2s"))
	s.host.SetBoot("first")
	s.host.SetUnit("system.slice", fakehost.Unit{})
	s.host.SetUnit("system.slice/postgresql.service", fakehost.Unit{Anon: 20, Shared: 100, PageCache: 200})
	s.host.SetUnit(leaky, fakehost.Unit{Anon: 10})
	s.start()
	s.awaitHolder("postgresql.service", 120)
	s.awaitLog("ping accepted")

	// Forecasts go by the host's uptime, so minutes of leak take seconds.
	for step := range 25 {
		s.host.SetUnit(leaky, fakehost.Unit{Anon: uint64(20 + 10*step)})
		available := 53 - 2*float64(step)
		s.host.SetAvailable(available)
		s.host.SetCounters(fakehost.Counters{UptimeSeconds: float64(110 + 10*step)})
		s.eventually("the fall is sampled", func() bool { return float64(s.status().Memory.Available>>10) < fakehost.TotalKiB*(available+1)/100 })
	}
	s.awaitCause("memory")
	s.awaitLog("ping withheld")
	s.awaitHolder("leaky.service", 260)

	// systemd removes the victim's cgroup, and its count of kills with it.
	killed := time.Now().Truncate(time.Second)
	s.host.SetUnit("system.slice", fakehost.Unit{Kills: 1})
	s.host.SetCounters(fakehost.Counters{UptimeSeconds: 400, OOMKills: 1})
	s.host.RemoveUnit(leaky)
	s.host.SetAvailable(60)
	s.eventually("the victim is known", func() bool { return len(s.explanation().Victims) > 0 })
	noticed := time.Now()

	s.kill()
	s.expect(0, "the agent was killed or crashed; the agent has not run since", "why")
	s.host.SetBoot("second")
	s.host.SetCounters(fakehost.Counters{UptimeSeconds: 5})
	s.start()
	s.eventually("pings resume", func() bool { x := s.explanation(); return x.Pings != nil && !x.Pings.Resumed.IsZero() })

	x := s.explanation()
	causes := slices.DeleteFunc(x.Causes, func(cause string) bool { return cause == "freeze" }) // a busy machine may add one
	if want := []string{"memory", "oom_kill", why.HostWentDown}; !slices.Equal(causes, want) {
		t.Errorf("causes are %v, want %v", causes, want)
	}
	at := slices.IndexFunc(x.Timeline, func(e why.Entry) bool { return e.Kind == "killed" })
	if at < 0 || x.Timeline[at].At.Before(killed) || x.Timeline[at].At.After(noticed) {
		t.Fatalf("the kill came between %v and %v: %+v", killed, noticed, x.Timeline)
	}
	warned := slices.IndexFunc(x.Timeline, func(e why.Entry) bool { return e.Cause == "leak" && e.State == health.Warning })
	if crossed := slices.IndexFunc(x.Timeline, func(e why.Entry) bool { return e.Cause == "memory" }); warned < 0 || warned > crossed {
		t.Errorf("no warning came before the threshold: %+v", x.Timeline)
	}
	if x.Pings.Withheld == 0 || x.Pings.LastAccepted.IsZero() {
		t.Errorf("pings: %+v", x.Pings)
	}
	s.expect(0, "memory ran short as leaky.service gained 250 MiB", "why")
	s.expect(0, x.Timeline[at].At.Local().Format(time.TimeOnly)+"  the OOM killer took a process of leaky.service", "why")
	s.expect(0, "120 MiB             postgresql.service (100 MiB of it shared)", "why")
	s.expect(0, "lowest 23.2 MiB", "history", "--since", "1h")
}

func TestWhyExplainsSilenceOnAHealthyHost(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	s := newSite(t, "sustain = \"30s\"\n"+r.section("2s"))
	s.expect(1, "there is no history", "why")
	s.host.SetBoot("first")
	s.start()
	s.awaitLog("ping accepted")
	s.expect(0, "No incident", "why")
	s.expect(1, `there is no incident "1"`, "why", "1")
	s.expect(1, `--since "7" has no unit`, "history", "--since", "7")

	r.failWith.Store(http.StatusNotFound)
	s.awaitCause("receiver")
	s.expect(0, "answered 404", "why")

	s.stop()
	s.awaitCause(why.AgentStopped)
	s.host.SetBoot("second")
	s.awaitCause(why.HostRebooted)
}

func TestWhyTellsANetworkFromARefusal(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() { // every connection breaks before an answer
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	s := newSite(t, (&receiver{url: "http://" + listener.Addr().String() + "/ping/" + secret}).section("2s"))
	s.start()
	s.awaitCause("network")
}

func TestHostileNamesStayPlainTextAndCommandLinesStayUnread(t *testing.T) {
	t.Parallel()
	const name = "=cmd|\x1b[2J\r\u202e\x9b\",x"
	r := newReceiver(t)
	s := newSite(t, "sustain = \"0s\"\n"+r.section("2s")+"on_unhealthy = \"report\"\n")
	s.host.SetProcess(7, name, 300, 0)
	s.start()
	s.host.SetAvailable(5)
	s.eventually("the receiver hears of the top consumer", func() bool {
		return slices.ContainsFunc(r.failures(), func(p ping) bool { return strings.Contains(p.text, `top consumer: =cmd|\x1b[2J`) })
	})
	s.eventually("the evidence is stored", func() bool { return s.explanation().Holders != nil })

	outputs := map[string]string{"report": r.failures()[len(r.failures())-1].text}
	for _, command := range []string{"why", "why --json", "top", "top --json", "history --json", "history --csv"} {
		outputs[command], _ = s.run(strings.Fields(command)...)
	}
	for command, out := range outputs {
		raw := strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })
		if raw || !strings.Contains(out, "=cmd|") || strings.Contains(out, "hunter2") {
			t.Errorf("%s:\n%q", command, out)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(outputs["history --csv"])).ReadAll()
	if err != nil || slices.ContainsFunc(slices.Concat(rows...), func(cell string) bool { return strings.HasPrefix(cell, "=") }) {
		t.Errorf("the CSV has a formula, or %v:\n%s", err, outputs["history --csv"])
	}
}

func TestMonitoringGoesOnWithoutItsHistory(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	s := newSite(t, r.section("2s"))
	path := history.Path(s.path("state"))
	if err := os.MkdirAll(path, 0o700); err != nil {
		t.Fatal(err)
	}
	s.start()
	s.awaitLog("cannot write the history")
	r.awaitPing(s)
	s.host.SetAvailable(5)
	s.awaitCause("memory") // from the agent's memory
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	s.stop()
	s.expect(0, "memory ran short", "why")
}

func TestTopWorksWithNoAgent(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.host.SetProcess(7, "gitea", 90, 0)
	s.expect(0, "90 MiB             gitea", "top")
	s.expect(0, "the agent is not running, so no pings are sent", "top")
}
