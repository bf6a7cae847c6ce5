package e2e

import (
	"os"
	"strings"
	"testing"
)

// refuseNewFiles does to the state's files what a full disk does: those that
// exist can be written, but none can be made to replace them.
func (s *site) refuseNewFiles() {
	for _, temporary := range []string{"state/.state.json.new", "run/.state.spare.json.new"} {
		s.eventually("no save is under way", func() bool { return os.MkdirAll(s.path(temporary+"/taken"), 0o700) == nil })
	}
}

func TestAFullDiskLosesNeitherACleanStopNorADebt(t *testing.T) {
	s, _ := armed(t, "1h", "")
	s.eventually("the reserve is made", func() bool { _, err := os.Stat(s.path("state/state.json.reserve")); return err == nil })
	s.refuseNewFiles()
	s.stop()
	if s.start(); s.status().LastIncident != nil {
		t.Fatalf("a clean stop gives %+v", s.status().LastIncident)
	}
	s.expect(0, "pings are withheld", "drill")
	s.stop()
	s.start()
	s.expect(0, "notices the drill incident", "status")
}

func TestAnAgentWithNoRuntimeDirectoryIsNotCalledStopped(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("run", "a file where the directory should be")
	s.spawn()
	s.awaitLog("started")
	s.expect(3, "is running but cannot be reached", "status")
	if out, _ := s.run("why"); strings.Contains(out, "not running") {
		t.Error(out)
	}
	s.stop()
	s.expect(3, "not running", "status")
}

func TestTheStateKnowsTheBootOfTheHostThatIsWatched(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.host.SetBoot("first")
	s.start()
	s.expect(0, "no silence was owed", "ack") // it returns once the state is saved
	s.kill()
	s.host.SetBoot("second")
	s.start()
	s.awaitLog("the host went down")
}

func TestAnIgnoreThatDropsNothingIsPointedOut(t *testing.T) {
	t.Parallel()
	const notice = "ignoring /var/log has no effect"
	s := newSite(t, "[[disk]]\npath = \"*\"\nwarn_only = true\n[[disk]]\npath = \"/var/log\"\nignore = true")
	s.host.Write("proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n")
	s.expect(0, notice, "config", "check")
	s.start()
	s.awaitLog(notice)
}
