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
	// Holders are those of now or, after a kill, of the last look before it.
	Holders Holders
	// Killed says that the OOM killer has struck since the last look.
	Killed  bool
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

// Holders returns what the latest look found.
func (t *Tracker) Holders() Holders { return t.holders }

// Look reads the consumers.
func (t *Tracker) Look() (Finding, error) {
	// dying is long enough for a victim to give up its memory. The kernel counts a kill first.
	const dying = 300 * time.Millisecond
	now, err := t.read()
	if err != nil {
		return Finding{}, err
	}
	var f Finding
	if t.last != nil && t.last.kills.OK() && now.kills.Value > t.last.kills.Value {
		f = Finding{t.holders, true, victims(t.last, now)}
		if len(f.Victims) == 0 || f.Victims[0].Inferred {
			time.Sleep(dying)
			if later, err := t.read(); err == nil && later.kills.Value >= now.kills.Value {
				now, f.Victims = later, victims(t.last, later)
			}
		}
	}
	t.last, t.holders = now, now.holders(t.baseline.advance(now))
	if !f.Killed {
		f.Holders = t.holders
	}
	return f, nil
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
