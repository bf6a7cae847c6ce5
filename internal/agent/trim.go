package agent

import (
	"context"
	"runtime/debug"
	"time"
)

// trimDelay lets a burst of work end before its garbage is swept.
const trimDelay = 2 * time.Second

// startTrimming gives back the memory that starting and TLS leave behind. Go
// would hold on to it for minutes.
func startTrimming(context.Context, *Agent) (feature, error) {
	timer := time.AfterFunc(trimDelay, debug.FreeOSMemory)
	return feature{
		event: func(Event) { timer.Reset(trimDelay) },
		stop:  func() { timer.Stop() },
	}, nil
}
