package consumers

import (
	"slices"
	"time"

	"headroom/probe"
)

// mostRemembered bounds a census on a host with thousands of units or names.
const mostRemembered = 256

// Finding is the outcome of one look.
type Finding struct {
	Holders Holders
	// Kill is nil unless the OOM killer has struck since the last look.
	Kill *Kill
}

// Kill is what is known of one or more OOM kills.
type Kill struct {
	// Before is from the last look that preceded them.
	Before  Holders
	Victims []Victim
}

// Tracker compares each look with earlier ones. It is not safe for concurrent use.
type Tracker struct {
	prober   *probe.Prober
	baseline baseline
	last     *census
	holders  Holders
}

// NewTracker returns a Tracker of the host under root.
func NewTracker(root string) *Tracker { return &Tracker{prober: probe.New(probe.Config{Root: root})} }

// Look reads the consumers.
func (t *Tracker) Look() (Finding, error) {
	// dying is long enough for a victim to give up its memory. The kernel counts a kill first.
	const dying = 300 * time.Millisecond
	now, err := t.read()
	if err != nil {
		return Finding{}, err
	}
	var kill *Kill
	if t.last != nil && t.last.kills.OK() && now.kills.Value > t.last.kills.Value {
		kill = &Kill{t.holders, victims(t.last, now)}
		if len(kill.Victims) == 0 || kill.Victims[0].Inferred {
			time.Sleep(dying)
			if later, err := t.read(); err == nil && later.kills.Value >= now.kills.Value {
				now, kill.Victims = later, victims(t.last, later)
			}
		}
	}
	t.last, t.holders = now, now.holders(t.baseline.advance(now))
	return Finding{t.holders, kill}, nil
}

// read takes a census that lies wholly before or after each kill, if it can.
func (t *Tracker) read() (*census, error) {
	const tries = 3
	c := &census{kills: t.prober.OOMKills()}
	for range tries {
		var err error
		if c.Consumers, err = t.prober.Consumers(); err != nil {
			return nil, err
		}
		before := c.kills
		if c.kills = t.prober.OOMKills(); c.kills.Value == before.Value {
			break
		}
	}
	c.at, c.List = time.Now(), slices.Clone(c.List[:min(len(c.List), mostRemembered)])
	return c, nil
}
