// Package health judges samples. Judging is a pure step from a state and a
// sample to a verdict, with no I/O and no clock of its own, so the daemon, a
// single check and a replay all agree. It knows nothing of pings.
package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"headroom/pgcache"
	"headroom/probe"
)

// State is the outcome of a check. A greater State is a worse one.
type State uint8

// The states, from best to worst.
const (
	NotApplicable State = iota
	OK
	Warning
	Unknown
	Unhealthy
)

var stateNames = [...]string{"not_applicable", "ok", "warning", "unknown", "unhealthy"}

func (s State) String() string { return stateNames[s] }

// Words is the state's name in a sentence.
func (s State) Words() string { return strings.ReplaceAll(s.String(), "_", " ") }

// MarshalText writes the state's name.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a state's name.
func (s *State) UnmarshalText(text []byte) error {
	i := slices.Index(stateNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a state", text)
	}
	*s = State(i)
	return nil
}

// Blocks reports whether the state stops the ping.
func (s State) Blocks() bool { return s >= Unknown }

// ExitCode follows the convention of monitoring plugins.
func (s State) ExitCode() int {
	return [...]int{NotApplicable: 0, OK: 0, Warning: 1, Unhealthy: 2, Unknown: 3}[s]
}

// Check is the judgement of one aspect of the host.
type Check struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Message gives the figure, the threshold and, unless all is well, the next step.
	Message string `json:"message"`
	// Recovering says that no threshold is crossed, and only hysteresis holds the state.
	Recovering bool `json:"recovering,omitempty"`
	// Pending says that the state stands in for an answer that has yet to come.
	Pending bool `json:"-"`
	// Sustain is how long the check may block before that is an incident.
	Sustain time.Duration `json:"-"`
}

// Verdict is the judgement of one sample.
type Verdict struct {
	// State is the worst of the checks'.
	State  State   `json:"state"`
	Checks []Check `json:"checks"`
	// Memory and Rates are nil when they could not be had.
	Memory *probe.Memory `json:"memory,omitempty"`
	Rates  *Rates        `json:"rates,omitempty"`
	Disks  []probe.Disk  `json:"disks,omitempty"`
	// Postgres is nil unless a server is configured.
	Postgres *pgcache.State `json:"postgres,omitempty"`
}

// Add includes a check in the verdict.
func (v *Verdict) Add(c Check) {
	v.Checks = append(v.Checks, c)
	v.State = max(v.State, c.State)
}

// Find returns the named check, or one that is not applicable.
func (v Verdict) Find(name string) Check {
	for _, c := range v.Checks {
		if c.Name == name {
			return c
		}
	}
	return Check{Name: name}
}

// Worst returns the first check that has the verdict's own state.
func (v Verdict) Worst() Check {
	for _, c := range v.Checks {
		if c.State == v.State {
			return c
		}
	}
	return Check{}
}
