package e2e

import (
	"syscall"
	"testing"
	"time"

	"headroom/internal/health"
)

func TestAStuckLookAtTheMountsStopsPingsButNoSample(t *testing.T) {
	s, r := armed(t, "1s", "")
	// Opening a pipe that nobody writes to never returns.
	s.host.Write("proc/self/cgroup", "")
	if err := syscall.Mkfifo(s.host.Root+"/proc/self/mountinfo", 0o600); err != nil {
		t.Fatal(err)
	}
	time.Sleep(time.Second) // until the last look is too old to vouch for a ping
	r.expectSilence(s)
	s.eventually("the disks are unknown", func() bool { return s.status().Find(health.DiskCheck).State == health.Unknown })
	s.host.SetAvailable(5)
	s.awaitLog("memory is unhealthy")
}
