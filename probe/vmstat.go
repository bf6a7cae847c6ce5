package probe

import (
	"fmt"
	"os"
)

// Paging holds the kernel's paging counters, which only grow until a reboot.
type Paging struct {
	// Refaults are file pages read again soon after they were evicted.
	Refaults uint64
	// Restores are refaults of pages that had been in active use.
	Restores    uint64
	MajorFaults uint64
	SwapIns     uint64
	// PagesRead is everything read from block devices.
	PagesRead uint64
	// PagesWritten are dirty pages that have reached their disk.
	PagesWritten uint64
}

func (p *Prober) readVMStat() (Reading[Paging], Reading[uint64]) {
	text, err := p.readHeld("proc/vmstat")
	vmstat := table(text)
	majorFaults, ok := vmstat.lookup("pgmajfault")
	kills, counted := vmstat.lookup("oom_kill") // since Linux 4.13
	if err == nil && !ok && !counted {
		err = fmt.Errorf("%s lacks pgmajfault", p.path("proc/vmstat"))
	}
	if err = absentIfMissing(err); err != nil {
		return Reading[Paging]{Err: err}, Reading[uint64]{Err: err}
	}
	paging := Reading[Paging]{Value: Paging{
		// The names gained "_file" in Linux 5.9.
		Refaults:     vmstat.first("workingset_refault_file", "workingset_refault"),
		Restores:     vmstat.first("workingset_restore_file", "workingset_restore"),
		MajorFaults:  majorFaults,
		SwapIns:      vmstat.first("pswpin"),
		PagesWritten: vmstat.first("nr_written"),
		PagesRead:    vmstat.first("pgpgin") / uint64(os.Getpagesize()/1024),
	}}
	if own, ok := p.containerOOMKills(); ok {
		return paging, Reading[uint64]{Value: own}
	}
	if !counted {
		return paging, Reading[uint64]{Err: ErrAbsent}
	}
	return paging, Reading[uint64]{Value: kills}
}
