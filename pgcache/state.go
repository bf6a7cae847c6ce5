package pgcache

import "time"

// State is what a Keeper last saw. What it points to is never changed.
type State struct {
	// Reading is the last that succeeded, and is zero before the first.
	Reading Reading `json:"reading"`
	// Error says why the last attempt failed, and is empty if it did not.
	Error string `json:"error,omitempty"`
	// Refused marks an Error from a server that is up: a login failed, or set-up is missing.
	Refused bool `json:"refused,omitempty"`
	// Answered is the last sign of life from the server, or else when watching began.
	Answered time.Time `json:"answered"`
	Usage    Usage     `json:"usage"`
	Activity *Activity `json:"activity,omitempty"` // nil until there are two comparable readings
	Snapshot *Summary  `json:"snapshot,omitempty"`
	// SnapshotError says why the last snapshot was not stored.
	SnapshotError string  `json:"snapshot_error,omitempty"`
	Prewarm       *Report `json:"prewarm,omitempty"` // the running one, or else the last
	Prewarming    bool    `json:"prewarming"`
}

func (s *State) fail(err error) {
	s.Error, s.Refused, s.Activity = Describe(err), refused(err), nil
	if s.Refused {
		s.Answered = time.Now()
	}
}

// Fill is the fraction of the pool's buffers in use.
func (s State) Fill() float64 {
	return float64(s.Usage.Counts.Total()) / float64(max(1, s.Reading.Buffers))
}
