package agent

import (
	"context"
	"os"
	"runtime/debug"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	// trimDelay lets a burst of work end before its garbage is swept.
	trimDelay = 2 * time.Second
	// trimInterval takes the place of the collection that Go makes every two
	// minutes, which returns nothing to the kernel.
	trimInterval = time.Minute
)

// startTrimming gives back the memory that starting and TLS leave behind. Go
// would hold on to it for minutes.
func startTrimming(context.Context, *Agent) (feature, error) {
	timer := time.AfterFunc(trimDelay, func() {
		debug.FreeOSMemory()
		unmapIdleCode()
	})
	var trimmed time.Duration
	return feature{
		observe: func(t *Tick) {
			if t.Elapsed-trimmed >= trimInterval {
				trimmed = t.Elapsed
				go debug.FreeOSMemory()
			}
		},
		event: func(Event) { timer.Reset(trimDelay) },
		stop:  func() { timer.Stop() },
	}, nil
}

// unmapIdleCode lets go of the program's read-only pages, most of which serve
// only starting or a ping. They stay in the page cache as any unused file does,
// and those that sampling needs come straight back without a read.
func unmapIdleCode() {
	program, _ := os.Executable()
	self, err := procfs.Self()
	if err != nil {
		return
	}
	maps, _ := self.ProcMaps()
	for _, m := range maps {
		if m.Pathname == program && !m.Perms.Write {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, unix.MADV_DONTNEED) // only advice
		}
	}
}
