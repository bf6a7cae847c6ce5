package e2e

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"headroom/internal/fakehost"
)

// armed returns a running agent whose receiver has accepted a ping.
func armed(t *testing.T, grace, settings string) (*site, *receiver) {
	t.Parallel()
	r := newReceiver(t)
	s := newSite(t, r.section(grace)+settings)
	s.start()
	s.eventually("the receiver is armed", func() bool { return s.status().Heartbeat.Armed })
	return s, r
}

func TestPingsFlowOnlyWhileHealthy(t *testing.T) {
	s, r := armed(t, "1s", "")
	if text := r.awaitPing(s).text; !strings.Contains(text, "278 MiB available") || strings.Contains(text, "healthy") {
		t.Errorf("a healthy ping says %q", text)
	}
	s.host.SetAvailable(5)
	s.awaitLog("incident: memory")
	r.expectSilence(s)
	s.expect(2, "withheld: memory is unhealthy", "status")
	s.expect(2, "withheld", "ping")
	s.host.SetAvailable(60)
	r.awaitPing(s)
	if n := strings.Count(s.log(), "memory is unhealthy"); n > 2 || len(r.failures()) > 0 {
		t.Errorf("logged the breach %d times, and sent %d failures", n, len(r.failures()))
	}
}

func TestAShortDipOnlyPostponesThePing(t *testing.T) {
	s, r := armed(t, "1h", "[memory]\nsustain = \"10m\"\n[thrashing]\nsustain = \"10m\"")
	s.host.SetAvailable(5)
	s.awaitLog("ping withheld")
	s.host.SetAvailable(60)
	r.awaitPing(s)
}

func TestAKillBetweenTwoPingsOutlastsTheReceiversGrace(t *testing.T) {
	s, r := armed(t, "3s", "")
	s.host.SetCounters(fakehost.Counters{UptimeSeconds: 101, OOMKills: 1})
	s.awaitLog("incident: oom_kill")
	r.expectSilence(s)
	r.awaitPing(s)
	if gap := r.longestGap(); gap <= 4*time.Second {
		t.Errorf("a silence of %v hides within period and grace", gap)
	}
}

func TestOwedSilenceSurvivesARestartUntilAcknowledged(t *testing.T) {
	s, r := armed(t, "1h", "")
	s.host.SetAvailable(5)
	s.awaitLog("incident: memory")
	s.expect(1, "memory is still unhealthy", "ack")
	s.expect(2, "no drill", "drill")
	s.host.SetAvailable(60)
	s.stop()
	s.expect(2, "silence is owed", "ping")
	s.start()
	r.expectSilence(s)
	s.expect(0, "silence owed", "status")
	s.expect(0, "cleared", "ack")
	r.awaitPing(s)
}

func TestAKillWhileTheAgentWasStoppedIsAnIncident(t *testing.T) {
	s, r := armed(t, "1h", "")
	s.stop()
	s.host.SetCounters(fakehost.Counters{UptimeSeconds: 101, OOMKills: 1})
	s.start()
	s.awaitLog("incident: oom_kill")
	r.expectSilence(s)
}

func TestOnlyAnUncleanStopIsAnIncident(t *testing.T) {
	s, r := armed(t, "1h", "")
	s.stop()
	s.start()
	r.awaitPing(s)
	s.kill()
	s.start()
	s.awaitLog("incident: unclean_stop")
	r.expectSilence(s)
}

func TestAFrozenAgentIsSilentAndOwesForIt(t *testing.T) {
	s, r := armed(t, "1h", "")
	s.signal(syscall.SIGSTOP)
	r.expectSilence(s)
	before := len(r.pings())
	s.signal(syscall.SIGCONT)
	s.awaitLog("incident: freeze")
	if r.expectSilence(s); len(r.pings()) > before+1 { // one may have been on the wire
		t.Error("pings left on waking")
	}
}

func TestEmptyMeminfoIsUnknownAndSilent(t *testing.T) {
	s, r := armed(t, "1s", "")
	s.host.Write("proc/meminfo", "")
	s.awaitLog("memory is unknown")
	r.expectSilence(s)
	s.expect(3, "MemAvailable", "status")
	s.expect(3, "MemAvailable", "check")
}

func TestAWarningRidesOnThePing(t *testing.T) {
	s, r := armed(t, "1s", "[memory]\nwarn_only = true")
	s.host.SetAvailable(5)
	s.eventually("a ping warns", func() bool { return strings.Contains(r.awaitPing(s).text, "warning: memory") })
	s.expect(1, "WARNING", "status")
}

func TestAnAcceptedReportOwesNoSilence(t *testing.T) {
	s, r := armed(t, "1h", `on_unhealthy = "report"`)
	s.host.SetAvailable(5)
	s.awaitLog("failure report accepted")
	r.expectSilence(s)
	if got := r.failures(); !strings.Contains(got[len(got)-1].text, "under the threshold") {
		t.Errorf("the reports were %v", got)
	}
	s.host.SetAvailable(60)
	r.awaitPing(s)
}

func TestARefusedReportLeavesSilenceOwed(t *testing.T) {
	s, r := armed(t, "1h", `on_unhealthy = "report"`)
	r.failWith.Store(http.StatusNotFound)
	s.host.SetCounters(fakehost.Counters{UptimeSeconds: 101, OOMKills: 1})
	s.awaitLog("failure report not delivered")
	r.expectSilence(s)
	r.failWith.Store(0)
	s.awaitLog("failure report accepted")
	r.awaitPing(s)
}

func TestRetriesStopWhenTheHostTurnsUnhealthy(t *testing.T) {
	s, r := armed(t, "1s", "")
	r.failWith.Store(http.StatusServiceUnavailable)
	s.awaitLog("ping failed")
	s.expect(0, "503", "status")
	s.host.SetAvailable(5)
	s.awaitLog("memory is unhealthy")
	r.expectSilence(s)
}

func TestADrillActsAsAnIncidentWould(t *testing.T) {
	s, r := armed(t, "1h", "")
	s.expect(0, "pings are withheld", "drill")
	r.expectSilence(s)
	s.expect(0, "cleared", "ack")
	s.configure(r.section("1h") + `on_unhealthy = "report"`)
	s.signal(syscall.SIGHUP)
	s.awaitLog("reloaded")
	s.expect(0, "failure report accepted", "drill")
	if got := r.failures(); len(got) == 0 || !strings.Contains(got[len(got)-1].text, "drill") {
		t.Errorf("the reports were %v", got)
	}
}

func TestMaintenanceExcusesBreachesAcrossACrash(t *testing.T) {
	s, r := armed(t, "1h", "")
	s.expect(1, "4h at most", "maintenance", "2d")
	s.expect(0, "excused", "maintenance", "30m")
	s.host.SetAvailable(5)
	s.kill()
	s.start()
	if text := r.awaitPing(s).text; !strings.Contains(text, "maintenance") {
		t.Errorf("the ping says %q", text)
	}
	s.expect(2, "breaches are excused", "status")
	s.expect(0, "is off", "maintenance", "off")
	r.expectSilence(s)
}

func TestPingNeedsNoAgent(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	s := newSite(t, r.section("5m"))
	s.expect(0, "period 1s and grace 5m", "ping")
	s.host.SetAvailable(5)
	s.expect(2, "memory is unhealthy", "ping")
	s.host.SetAvailable(60)
	r.failWith.Store(http.StatusNotFound)
	s.expect(1, "404", "ping")
	if n := len(r.pings()); n != 2 {
		t.Errorf("%d attempts, want 2", n)
	}
}

func TestAnUnwritableStateDirectoryStopsNothing(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	s := newSite(t, r.section("1h"))
	s.write("state", "a file where the directory should be")
	s.start()
	r.awaitPing(s)
	s.awaitLog("cannot save the state")
	s.kill()
	s.start()
	s.awaitLog("incident: unclean_stop")
	r.expectSilence(s)
}

func TestDamagedStateIsKeptAndCountsAsACrash(t *testing.T) {
	s, r := armed(t, "1h", "")
	s.stop()
	s.write("state/state.json", `{"version": 1, "gate": {"ow`)
	s.start()
	r.expectSilence(s)
	if _, err := os.Stat(s.path("state/state.json.unreadable")); err != nil {
		t.Error(err)
	}
}
