package agent

import (
	"context"
	"runtime/debug"
	"time"
)

const (
	// The live heap is well under a megabyte, and Go would let garbage grow to four.
	gcPercent = 25
	// trimDelay lets a burst of work end before its garbage is swept.
	trimDelay = 2 * time.Second
	// trimInterval takes the place of the collection that Go makes every two
	// minutes, which returns nothing to the kernel.
	trimInterval = time.Minute
)

// startTrimming gives back the memory that starting and TLS leave behind. Go
// would hold on to it for minutes.
func startTrimming(context.Context, *Agent) (feature, error) {
	debug.SetGCPercent(gcPercent)
	timer := time.AfterFunc(trimDelay, debug.FreeOSMemory)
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
