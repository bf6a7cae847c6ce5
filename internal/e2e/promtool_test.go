//go:build integration

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"headroom/internal/fakehost"
	"headroom/internal/pgtest"
)

// TestPromtoolAcceptsEveryFamily has every part running, and holds the example
// rules and the manual to the names that the agent really serves.
func TestPromtoolAcceptsEveryFamily(t *testing.T) {
	pg := pgtest.Start(t)
	first, second := newReceiver(t), newReceiver(t)
	s := newSite(t, first.section("1s")+second.warningSection("1s")+metricsOn+fmt.Sprintf(
		"[cache]\nmax_memory = \"2MiB\"\n[postgres]\ndsn = %q\n[[service]]\nname = \"a\\\"\\n\\\\\"\nurl = %q\n[[disk]]\npath = %q\nwarn_only = true\n",
		pg.DSN("headroom"), newReceiver(t).url, t.TempDir()))
	s.expect(0, "is set up", "pg", "setup", "--apply", "--dsn", pg.DSN("postgres"))
	s.host.SetUnit("system.slice/"+oddName+".service", fakehost.Unit{Anon: 50})
	s.start()
	s.scrape("headroom_postgres_up 1", `headroom_heartbeat_armed{heartbeat="warning"} 1`)
	s.run("pg", "snapshot")
	s.readThrough(200)
	s.run("drill")
	for step := range 44 {
		s.passTo(float64(200+30*step), float64(60-step))
	}
	page := s.scrape("headroom_forecast_left_seconds", "forged")

	promtool := exec.Command("promtool", "check", "metrics")
	promtool.Stdin = strings.NewReader(page)
	if out, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s\n%s", err, out, page)
	}
	names := regexp.MustCompile(`\b(headroom|process)_[a-z_]+`)
	rules, _ := os.ReadFile("../../examples/prometheus/alerts.yml")
	manual, _ := os.ReadFile("../../docs/metrics.md")
	for _, name := range names.FindAllString(string(rules)+string(manual), -1) {
		if !strings.Contains(page, "# TYPE "+name+" ") {
			t.Errorf("%s is not served", name)
		}
	}
	for line := range strings.Lines(page) {
		if name := names.FindString(line); strings.HasPrefix(line, "# TYPE") && !strings.Contains(string(manual), "`"+strings.TrimPrefix(name, "headroom_")+"`") {
			t.Errorf("%s is not in the manual", name)
		}
	}
	t.Logf("%d bytes:\n%s", len(page), page)
}
