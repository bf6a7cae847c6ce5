package forecast

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"headroom/internal/health"
	"headroom/internal/human"
	"headroom/probe"
)

const mib = human.MiB

// firstWarning steps a host for an hour. change alters a healthy sample, given
// the minutes so far, and returns the memory that is lent.
func firstWarning(config Config, change func(minutes float64, s *probe.Sample) uint64) (health.Check, *Host) {
	var host Host
	rules := health.DefaultConfig(30 * time.Second)
	for now := time.Duration(0); now < time.Hour; now += 5 * time.Second {
		var s probe.Sample
		s.Memory.Value = probe.Memory{Total: 500 * mib, Available: 350 * mib}
		s.Disks.Value = []probe.Disk{{Path: "/var\x1b", Size: 1000 * mib, Available: 700 * mib, Inodes: 10000, InodesAvailable: 6500}}
		lent := change(now.Minutes(), &s)
		for _, c := range host.Step(config, &rules, now, s, lent) {
			if c.State > health.OK {
				return c, &host
			}
		}
	}
	return health.Check{}, &host
}

func pages(bytes float64) uint64 { return uint64(bytes) / uint64(os.Getpagesize()) }

func TestWhatAHostIsWarnedOf(t *testing.T) {
	for _, c := range []struct {
		name, check, says string
		change            func(minutes float64, s *probe.Sample)
	}{
		{"a leak", LeakCheck, "fallen by 5 MiB a minute for 40m, and has about 14m35s", func(m float64, s *probe.Sample) {
			s.Memory.Value.Available -= uint64(5 * mib * m)
		}},
		{"a leak into swap", LeakCheck, "plus unused swap", func(m float64, s *probe.Sample) {
			s.Memory.Value.Available, s.Memory.Value.SwapTotal, s.Memory.Value.SwapUsed = 100*mib, 600*mib, uint64(10*mib*m)
		}},
		{"a log", DiskFillingCheck, `space on /var\x1b has fallen by 10 MiB a minute`, func(m float64, s *probe.Sample) {
			s.Disks.Value[0].Available -= uint64(10 * mib * m)
		}},
		{"small files", DiskFillingCheck, "fallen by 100 a minute", func(m float64, s *probe.Sample) {
			s.Disks.Value[0].InodesAvailable -= uint64(100 * m)
		}},
		{"a slow disk", DirtyPagesCheck, "take only 100 KiB a second", func(m float64, s *probe.Sample) {
			s.Memory.Value.Dirty, s.Paging.Value.PagesWritten = 60*mib, pages(100*1024*60*m)
		}},
		{"a backup", "", "", func(m float64, s *probe.Sample) {
			s.Memory.Value.Dirty, s.Paging.Value.PagesWritten = 60*mib, pages(10*mib*60*m)
		}},
		{"bursts of writes", "", "", func(m float64, s *probe.Sample) { s.Memory.Value.Dirty = uint64(int(m)%2) * 60 * mib }},
		{"no inodes", "", "", func(_ float64, s *probe.Sample) { s.Disks.Value[0].Inodes, s.Disks.Value[0].InodesAvailable = 0, 0 }},
		{"nothing readable", "", "", func(_ float64, s *probe.Sample) {
			s.Memory.Err, s.Disks.Err, s.Paging.Err = os.ErrClosed, os.ErrClosed, os.ErrClosed
		}},
	} {
		got, _ := firstWarning(DefaultConfig(), func(m float64, s *probe.Sample) uint64 { c.change(m, s); return 0 })
		if got.Name != c.check || !strings.Contains(got.Message, c.says) {
			t.Errorf("%s: %+v", c.name, got)
		}
	}
}

func TestTheCacheFillingIsNoLeak(t *testing.T) {
	if got, _ := firstWarning(DefaultConfig(), func(m float64, s *probe.Sample) uint64 {
		s.Memory.Value.Available -= uint64(5 * mib * m)
		return uint64(5 * mib * m)
	}); got.Name != "" {
		t.Errorf("%+v", got)
	}
}

func TestTheHorizonHoldsAWarningBack(t *testing.T) {
	config := DefaultConfig()
	config.Horizon = 5 * time.Minute
	_, host := firstWarning(config, func(m float64, s *probe.Sample) uint64 {
		s.Memory.Value.Available -= uint64(5 * mib * m)
		return 0
	})
	if f := host.Forecasts; len(f) != 1 || f[0].Resource != "memory" || f[0].SecondsLeft > 300 || f[0].SecondsLeft < 290 {
		t.Errorf("%+v", f)
	}
}

func TestMountsComingAndGoingTakeBoundedMemory(t *testing.T) {
	_, host := firstWarning(DefaultConfig(), func(m float64, s *probe.Sample) uint64 {
		for i := range 100 {
			s.Disks.Value = append(s.Disks.Value, probe.Disk{Path: fmt.Sprint("/mnt/", int(m), "/", i), Size: mib, Available: mib})
		}
		return 0
	})
	if len(host.disks) != mostDisks || host.disks["/mnt/59/0"] == nil {
		t.Errorf("following %d filesystems", len(host.disks))
	}
}
