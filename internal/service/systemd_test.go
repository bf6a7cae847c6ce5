//go:build integration

package service

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"headroom/internal/health"
)

// startBus runs a real dbus-daemon of its own at path, with a stand-in for
// systemd on it. The stand-in knows each unit's state by its name, as in
// "loaded-active-running.service", and never answers for "hung.service".
func startBus(t *testing.T, path string) (stop func()) {
	t.Helper()
	config := path + ".conf"
	if err := os.WriteFile(config, fmt.Appendf(nil, `<busconfig><listen>unix:path=%s</listen><auth>EXTERNAL</auth>
		<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`, path), 0o600); err != nil {
		t.Fatal(err)
	}
	daemon := exec.Command("dbus-daemon", "--config-file", config, "--print-address")
	out, _ := daemon.StdoutPipe()
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
	}
	t.Cleanup(stop)
	address, _ := bufio.NewReader(out).ReadString('\n')
	if !strings.Contains(address, path) {
		t.Fatalf("the bus listens on %q", address)
	}
	conn, err := dbus.Connect(strings.TrimSpace(address))
	if err == nil {
		err = conn.ExportMethodTable(map[string]any{"ListUnitsByNames": func(names []string) ([]unitState, *dbus.Error) {
			if names[0] == "hung.service" {
				<-conn.Context().Done()
			}
			state := append(strings.Split(strings.TrimSuffix(names[0], ".service"), "-"), "", "")
			return []unitState{{Name: names[0], Load: strings.ReplaceAll(state[0], "_", "-"), Active: state[1], Sub: state[2], Path: "/", JobPath: "/"}}, nil
		}}, "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager")
	}
	if err == nil {
		_, err = conn.RequestName("org.freedesktop.systemd1", 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return stop
}

func TestUnitRowsHaveSystemdsSignature(t *testing.T) {
	if got := dbus.SignatureOf([]unitState{}).String(); got != "a(ssssssouso)" {
		t.Error(got)
	}
}

func TestUnitStates(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bus")
	startBus(t, path)
	for unit, want := range map[string]health.Check{
		"loaded-active-running":         {State: health.OK, Message: "is active (running)"},
		"loaded-reloading-reload":       {State: health.OK, Message: "is reloading"},
		"loaded-active-exited":          {State: health.OK, Message: "no process to lose"},
		"loaded-failed-failed":          {State: health.Unhealthy, Message: "systemctl status"},
		"loaded-activating-autorestart": {State: health.Unhealthy, Message: "is activating"},
		"masked-inactive-dead":          {State: health.Unhealthy, Message: "is inactive (dead)"},
		"not_found-inactive-dead":       {State: health.Unhealthy, Message: "systemd has no"},
		"loaded-\x1b[2J-dead":           {State: health.Unhealthy, Message: `is \x1b[2J`},
	} {
		if got, _ := firstCheck(t, Config{Unit: unit + ".service", Bus: path}); got.State != want.State || !strings.Contains(got.Message, want.Message) {
			t.Errorf("%q: %+v", unit, got)
		}
	}
	if got, _ := firstCheck(t, Config{Unit: "hung.service", Bus: path, Timeout: 200 * time.Millisecond}); got.State != health.Unknown {
		t.Errorf("hung: %+v", got)
	}
}

func TestUnitChecksOutliveTheBus(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bus")
	stop := startBus(t, path)
	c, b := Config{Unit: "loaded-active-running.service", Bus: path, Timeout: patience}, new(bus)
	expect := func(want health.State) {
		t.Helper()
		if got := c.ask(t.Context(), b); got.State != want {
			t.Fatalf("%+v", got)
		}
	}
	expect(health.OK)
	stop()
	expect(health.Unknown)
	startBus(t, path)
	expect(health.OK)
}
