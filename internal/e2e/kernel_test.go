//go:build integration

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// mountPoint returns a directory to mount on. .ci/suites/kernel runs these tests
// as root, in a mount namespace of their own.
func mountPoint(t *testing.T) string {
	if os.Getenv("HEADROOM_TEST_MOUNTS") == "" {
		t.Skip("run .ci/suites/kernel")
	}
	return t.TempDir()
}

func mount(t *testing.T, dir, kind string, flags uintptr, options string) {
	t.Helper()
	if err := syscall.Mount("headroom-test", dir, kind, flags, options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) }) // it may be gone already
}

// watchDisk makes the agent check dir, with the real kernel's list of mounts.
func watchDisk(s *site, r *receiver, dir string) {
	s.t.Helper()
	if err := os.Symlink("/proc/self", s.host.Root+"/proc/self"); err != nil {
		s.t.Fatal(err)
	}
	s.configure(r.section("1s") + fmt.Sprintf("[[disk]]\npath = %q\n[[disk]]\npath = \"/\"\nignore = true", dir))
	s.start()
	r.awaitPing(s)
}

func fill(t *testing.T, path string) {
	t.Helper()
	if err := os.WriteFile(path, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
}

func TestKernelAHungMountStopsThePingAndNothingElse(t *testing.T) {
	t.Parallel()
	dir, r, s := mountPoint(t), newReceiver(t), newSite(t, "")
	watchDisk(s, r, dir)

	// A FUSE filesystem whose server never answers hangs statfs, as dead NFS does.
	server, err := syscall.Open("/dev/fuse", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	mount(t, dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", server))
	s.awaitLog("it does not answer")
	r.expectSilence(s)
	s.host.SetAvailable(5)
	s.awaitLog("memory is unhealthy")
	s.host.SetAvailable(60)

	if err := errors.Join(syscall.Unmount(dir, syscall.MNT_DETACH), syscall.Close(server)); err != nil {
		t.Fatal(err)
	}
	r.awaitPing(s)
}

func TestKernelAFullOrReadOnlyDiskStopsThePing(t *testing.T) {
	t.Parallel()
	dir, r := mountPoint(t), newReceiver(t)
	mount(t, dir, "tmpfs", 0, "size=1m,nr_inodes=100")
	s := newSite(t, "")
	watchDisk(s, r, dir)

	fill(t, dir+"/file")
	s.awaitLog("delete files")
	r.expectSilence(s)
	if err := os.Remove(dir + "/file"); err != nil {
		t.Fatal(err)
	}
	r.awaitPing(s)

	for i := 0; os.Mkdir(fmt.Sprint(dir, "/", i), 0o700) == nil; {
		i++
	}
	s.awaitLog("has 0 inodes available")
	mount(t, dir, "tmpfs", syscall.MS_REMOUNT|syscall.MS_RDONLY, "")
	s.awaitLog("incident: disk")
	s.eventually("the remount shows", func() bool { return strings.Contains(s.status().Find("disk").Message, "read-only") })
}

func TestKernelAFullOrReadOnlyStateDirectoryStopsNothing(t *testing.T) {
	t.Parallel()
	for _, flags := range []uintptr{0, syscall.MS_RDONLY} {
		dir, r := mountPoint(t), newReceiver(t)
		if mount(t, dir, "tmpfs", flags, "size=1m"); flags == 0 {
			fill(t, dir+"/file")
		}
		s := newSite(t, r.section("1h"))
		if err := os.Symlink(dir, s.path("state")); err != nil {
			t.Fatal(err)
		}
		s.start()
		s.awaitLog("cannot save the state")
		r.awaitPing(s)
		s.stop()
		s.start()
		r.awaitPing(s)
	}
}
