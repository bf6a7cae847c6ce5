//go:build integration

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestUptimeKumaShowsTheMonitorUpThenDown(t *testing.T) {
	modules := os.Getenv("HEADROOM_TEST_KUMA")
	if modules == "" {
		t.Skip("run .ci/suites/uptime-kuma")
	}
	const base = "http://127.0.0.1:3001" // the suite has a network to itself
	s := newSite(t, "")
	node := func(dir, log string, args ...string) (output func() string) {
		out, err := os.Create(s.path(log))
		if err != nil {
			t.Fatal(err)
		}
		defer out.Close()
		cmd := exec.CommandContext(t.Context(), "node", args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, out, out
		cmd.Env = append(os.Environ(), "NODE_PATH="+modules, "DATA_DIR="+s.dir+"/", "UPTIME_KUMA_DB_TYPE=sqlite", "UPTIME_KUMA_HOST=127.0.0.1")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		output = func() string {
			text, _ := os.ReadFile(out.Name())
			return string(text)
		}
		t.Cleanup(func() {
			_ = cmd.Wait() // it reports being killed
			t.Log(output())
		})
		return output
	}
	server := node(modules+"/uptime-kuma", "kuma.log", "server/server.js")
	s.eventually("Kuma listens", func() bool { return strings.Contains(server(), "Listening on") })
	beats := node(".", "beats.log", "testdata/kuma.js", base, "token123")
	shows := func(beat string) {
		t.Helper()
		seen := len(beats())
		s.eventually("Kuma shows "+beat, func() bool { return strings.Contains(beats()[seen:], beat) })
	}
	shows("ready")

	heartbeat := func(path, keys string) {
		s.configure(fmt.Sprintf("[heartbeat]\nurl = %q\nschedule = \"@every 1s\"\ngrace = \"19s\"\n%s", base+path, keys))
	}
	heartbeat("/api/push/wrong", "")
	s.expect(1, "404", "ping")
	heartbeat("/dashboard/1", `provider = "uptime-kuma"`)
	s.expect(1, "no acknowledgement", "ping")

	const pasted = "/api/push/token123?status=up&msg=OK&ping="
	heartbeat(pasted, "")
	s.start()
	shows("up OK. memory")

	// The host is well again long before Kuma's interval ends, yet Kuma hears of it.
	s.host.SetAvailable(5)
	s.awaitLog("incident: memory")
	s.host.SetAvailable(60)
	shows("down No heartbeat")
	shows("up OK")

	heartbeat(pasted, `on_unhealthy = "report"`)
	s.signal(syscall.SIGHUP)
	s.awaitLog("reloaded")
	s.host.SetAvailable(5)
	shows("down FAIL memory")
	s.host.SetAvailable(60)
	shows("up OK")
}
