package agent

import (
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"headroom/internal/health"
)

// notifier tells systemd how the agent is. Its zero value says nothing.
type notifier struct {
	enabled bool
	// feedEvery is a quarter of the watchdog's patience, or zero without one.
	feedEvery time.Duration
	fed       time.Time
	shown     health.State
}

func newNotifier() notifier {
	patience, _ := daemon.SdWatchdogEnabled(false)
	return notifier{enabled: true, feedEvery: patience / 4}
}

func (n *notifier) send(message string) {
	if n.enabled {
		_, _ = daemon.SdNotify(false, message) // systemd acts on what it fails to hear
	}
}

func (n *notifier) ready()    { n.send(daemon.SdNotifyReady) }
func (n *notifier) stopping() { n.send(daemon.SdNotifyStopping) }

// alive is called after each completed sample, and at no other time.
func (n *notifier) alive(t Tick) {
	if n.feedEvery > 0 && t.At.Sub(n.fed) >= n.feedEvery {
		n.fed = t.At
		n.send(daemon.SdNotifyWatchdog)
	}
	if state := t.Verdict.State; state != n.shown {
		n.shown = state
		status := "STATUS=" + state.Words()
		if state > health.OK {
			status += ": " + t.Verdict.Worst().Name
		}
		n.send(status)
	}
}

// limit shortens a sample interval that would starve the watchdog.
func (n *notifier) limit(interval time.Duration) time.Duration {
	if n.feedEvery > 0 {
		return min(interval, n.feedEvery)
	}
	return interval
}
