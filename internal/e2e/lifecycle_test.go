package e2e

import (
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"headroom/internal/health"
)

func TestASecondAgentIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.expect(3, "not running", "status")
	s.start()
	s.expect(1, "already running", "run")
	s.expect(0, "nobody will be alerted", "status")
	s.awaitLog("nobody will be alerted")
}

func TestASignalThatArrivesTwiceStillStopsCleanly(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.start()
	for range 50 {
		s.signal(syscall.SIGTERM)
		time.Sleep(100 * time.Microsecond)
	}
	s.stop()
}

func TestABadReloadKeepsTheOldConfiguration(t *testing.T) {
	s, r := armed(t, "1s", "")
	s.configure("[memory]\nmin_avail = \"90%\"")
	s.signal(syscall.SIGHUP)
	s.awaitLog(`did you mean "min_available"`)
	r.awaitPing(s)
	s.expect(0, "last ping", "status") // the file that is being mended must not hide the agent
	s.configure(r.section("1s") + "[memory]\nmin_available = \"90%\"")
	s.signal(syscall.SIGHUP)
	s.eventually("the new threshold holds", func() bool { return s.status().State == health.Unhealthy })
}

func TestReloadNeedsNoCredentialsAndSaysWhatTheAgentRefuses(t *testing.T) {
	t.Parallel()
	s := newSite(t, "[heartbeat]\nprovider = \"gatus\"\nurl = \""+newReceiver(t).url+"\"")
	s.expect(1, "not running", "config", "reload")
	s.write("heartbeat-token", "token")
	s.env = []string{"CREDENTIALS_DIRECTORY=" + s.dir}
	s.start()
	s.env = nil
	s.expect(1, "token", "config", "check")
	s.expect(0, "reloaded", "config", "reload")
	s.configure("[heartbeat]\nurl_file = \"missing\"")
	s.expect(1, "url_file", "config", "reload")
}

func TestInitReloadsTheAgentAndVerifiesAPing(t *testing.T) {
	t.Parallel()
	r, s := newReceiver(t), newSite(t, "")
	s.start()
	cmd := s.command("init")
	cmd.Stdin = strings.NewReader("\ufeff" + r.url + "\r\n")
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "ping accepted") || !strings.Contains(string(out), "retire") || len(r.pings()) == 0 {
		t.Fatalf("%v\n%s", err, out)
	}
	if info, err := os.Stat(s.path("heartbeat.url")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the secret's file: %v, %v", info, err)
	}
}

func TestTLSIsVerifiedAndTheURLMayBeACredential(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(&receiver{})
	defer server.Close()
	s := newSite(t, "")
	s.write("heartbeat-url", server.URL+"/ping/"+secret+"\n")
	s.env = []string{"CREDENTIALS_DIRECTORY=" + s.dir}
	s.expect(1, "is not trusted", "ping")
	s.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	s.env = append(s.env, "SSL_CERT_FILE="+s.path("ca.pem"))
	s.expect(0, "ping accepted", "ping")
}

func TestPingsGoThroughTheProxy(t *testing.T) {
	t.Parallel()
	proxy := newReceiver(t)
	s := newSite(t, "[heartbeat]\nurl = \"http://receiver.invalid/ping/"+secret+"\"")
	s.env = []string{"http_proxy=" + strings.TrimSuffix(proxy.url, "/ping/"+secret)}
	if s.expect(0, "ping accepted", "ping"); len(proxy.pings()) != 1 {
		t.Error("the proxy saw no ping")
	}
}

func TestOnlyCompletedSamplesFeedTheWatchdog(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	address := "@headroom-test" + s.dir[max(len(s.dir)-60, 0):]
	systemd, err := net.ListenPacket("unixgram", address)
	if err != nil {
		t.Fatal(err)
	}
	defer systemd.Close()
	hears := func(message string, within time.Duration) bool {
		_ = systemd.SetReadDeadline(time.Now().Add(within))
		for buffer := make([]byte, 512); ; {
			n, _, err := systemd.ReadFrom(buffer)
			if err != nil || string(buffer[:n]) == message {
				return err == nil
			}
		}
	}
	s.env = []string{"NOTIFY_SOCKET=" + address, "WATCHDOG_USEC=400000"}
	s.spawn()
	if !hears("READY=1", patience) || !hears("WATCHDOG=1", patience) {
		t.Fatal("the agent is not ready, or does not feed the watchdog")
	}
	// Opening a pipe that nobody writes to hangs the sample.
	if err := syscall.Mkfifo(s.host.Root+"/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(s.host.Root+"/pipe", s.host.Root+"/proc/meminfo"); err != nil {
		t.Fatal(err)
	}
	s.eventually("the watchdog starves", func() bool { return !hears("WATCHDOG=1", 2*time.Second) })
	s.expect(3, "does not answer", "status")
	s.kill()
}

func TestCommandsGiveUpOnAStoppedAgent(t *testing.T) {
	s, _ := armed(t, "1h", "")
	s.signal(syscall.SIGSTOP)
	var commands sync.WaitGroup
	for _, command := range []string{"ping", "advise", "pg status", "pg prewarm"} {
		commands.Go(func() {
			if out, status := s.run(strings.Fields(command)...); status != 1 || !strings.Contains(out, "does not answer") {
				t.Errorf("%s: status %d: %s", command, status, out)
			}
		})
	}
	commands.Wait()
}

func TestARestartRemembersThatTheReceiverIsArmed(t *testing.T) {
	s, _ := armed(t, "1h", "")
	s.stop()
	s.write("log", "")
	s.start()
	if s.awaitLog("pinging"); strings.Contains(s.log(), "nobody will be alerted") {
		t.Error("the log says that nobody will be alerted")
	}
}

func TestMaintenanceThatCannotBeSavedIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("state", "a file where the directory should be")
	s.write("run", "likewise")
	s.expect(1, "cannot be saved", "maintenance", "30m")
}

func TestAURLGivenAsAnArgumentIsNotEchoed(t *testing.T) {
	t.Parallel()
	r, s := newReceiver(t), newSite(t, "")
	s.expect(1, "standard input", "init", r.url)
	s.expect(1, "standard input", "ping", r.url)
}
