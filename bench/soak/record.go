package main

import "time"

// The agent's settings, shortened so that an hour holds hundreds of incidents.
const (
	sampleInterval  = time.Second
	sustain         = 3 * time.Second
	period          = 2 * time.Second
	jitter          = 200 * time.Millisecond
	grace           = 7 * time.Second
	pingTimeout     = 2 * time.Second
	postgresPoll    = 500 * time.Millisecond
	postgresSustain = 15 * time.Second
)

var began = time.Now()

// now is the time of everything in a record, on the monotonic clock.
func now() time.Duration { return time.Since(began) }

// record is what the soak did to one agent and saw of it. No part of the host's
// state in it comes from the agent.
type record struct {
	from, to time.Duration
	spells   []spell
	requests []request
	// readings are empty for an agent that is restarted.
	readings []reading
	checks   [checkCount]tally
	counts   map[string]int
}

// spell is a stretch in which pings may stop.
type spell struct {
	what     string
	from, to time.Duration
	// lag is how long after from the agent may still not know, by its design.
	lag time.Duration
	// unhealthy says that pings must stop, and incident that the receiver must hear of it.
	unhealthy, incident bool
}

// request is a line of the receiver's log.
type request struct {
	// at is when its connection was accepted, and arrived when the request itself came.
	at, arrived time.Duration
	kind        requestKind
	// accepted says that it was answered with success.
	accepted bool
}

type requestKind int

const (
	// handshake is a connection on which no request came.
	handshake requestKind = iota
	ping
	failureReport
)

// reading is what the process holds at one time.
type reading struct {
	// private is its private memory, less the cache's entries, in MiB.
	private                 float64
	descriptors, goroutines float64
}

// check is something that is verified on the spot.
type check int

const (
	valueCheck check = iota
	replacedCheck
	deadlineCheck
	fileCheck
	answerCheck
	checkCount
)

// tally is how often a check was made, and what it found wrong.
type tally struct {
	made     int
	failures []string
}
