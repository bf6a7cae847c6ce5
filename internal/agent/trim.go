package agent

import (
	"context"
	"runtime/debug"
	"time"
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
