package why

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"headroom/internal/consumers"
	"headroom/internal/gate"
	"headroom/internal/health"
	"headroom/internal/history"
)

// The plot runs from lead before the first trouble to aftermath after the last.
// It starts earlier, up to longestLead, if memory had been going for longer.
const (
	lead        = 15 * time.Minute
	longestLead = time.Hour
	aftermath   = 3 * time.Minute
)

// Explanation is all that the history says of one incident.
type Explanation struct {
	Incident
	Timeline []Entry `json:"timeline"`
	// Holders are those of the moment when they held most. It is nil if memory had no part.
	Holders *consumers.Holders `json:"holders,omitempty"`
	Victims []consumers.Victim `json:"victims,omitempty"`
	// Cache is nil if there was none.
	Cache *Cache `json:"cache,omitempty"`
	// Pings is nil if none was ever due.
	Pings  *Pings          `json:"pings,omitempty"`
	From   time.Time       `json:"from"`
	To     time.Time       `json:"to"`
	Points []history.Point `json:"points"`
}

// Entry is one line of a timeline.
type Entry struct {
	At      time.Time    `json:"at"`
	Kind    history.Kind `json:"kind"`
	Cause   string       `json:"cause,omitempty"`
	State   health.State `json:"state,omitempty"`
	Message string       `json:"message"`
}

// Cache is what our own cache did around an incident.
type Cache struct {
	Largest   uint64 `json:"largest_bytes"`
	GivenBack uint64 `json:"given_back_bytes"`
}

// Pings is what the receiver heard and did not. Times from points are up to a minute late.
type Pings struct {
	LastAccepted time.Time `json:"last_accepted,omitzero"`
	Withheld     int       `json:"withheld"`
	// WithheldAt has the end of each point in which any was withheld.
	WithheldAt []time.Time `json:"withheld_at,omitempty"`
	Failed     int         `json:"failed"`
	// Interludes are when pings resumed between two of the incident's troubles.
	Interludes []time.Time `json:"interludes,omitempty"`
	// Resumed is zero if none has been accepted since.
	Resumed time.Time `json:"resumed,omitzero"`
}

func (i *Incident) first() trouble { return i.troubles[0] }
func (i *Incident) last() trouble  { return i.troubles[len(i.troubles)-1] }

// holders returns the incident's evidence from the moment when most was held.
func (i *Incident) holders(events []history.Event) (most *consumers.Holders) {
	var mostHeld uint64
	for index := i.first().index; index < len(events); index++ {
		e := events[index]
		// Evidence is gathered beside the loop, so it may trail the last trouble by a moment.
		if index > i.last().index && e.At.Sub(i.last().until).Abs() > time.Minute {
			break
		}
		if e.Holders == nil || len(e.Holders.List) == 0 {
			continue
		}
		var held uint64
		for _, h := range e.Holders.List {
			held += h.Bytes + h.Swap
		}
		if held > mostHeld {
			most, mostHeld = e.Holders, held
		}
	}
	return most
}

// Explain explains one of the log's incidents.
func Explain(log *history.Log, i Incident, now time.Time) *Explanation {
	x := &Explanation{Incident: i, Holders: i.holders(log.Events), Points: []history.Point{}}
	for _, t := range i.troubles {
		for _, v := range log.Events[t.index].Victims {
			if !slices.ContainsFunc(x.Victims, func(known consumers.Victim) bool { return known.Name == v.Name }) {
				x.Victims = append(x.Victims, v)
			}
		}
	}
	resumed := len(log.Events)
	if after := slices.IndexFunc(log.Events[i.last().index:], func(e history.Event) bool { return e.Kind == history.PingAccepted }); after >= 0 {
		resumed = i.last().index + after
	}
	x.frame(log.Points, now)
	x.tell(log.Events, resumed)
	x.countPings(log, resumed)
	return x
}

// frame chooses the stretch to plot, and sums up the cache over it.
func (x *Explanation) frame(points []history.Point, now time.Time) {
	before := lead
	if x.Holders != nil {
		before = min(max(x.At.Sub(x.Holders.Since), lead), longestLead)
	}
	x.From, x.To = x.At.Add(-before), x.At
	for _, t := range x.troubles {
		end := slices.MinFunc([]time.Time{t.until, t.at.Add(lead)}, time.Time.Compare).Add(aftermath)
		x.To = slices.MaxFunc([]time.Time{x.To, end}, time.Time.Compare)
	}
	if now.Before(x.To) && !now.Before(x.last().at) {
		x.To = now
	}
	var all history.Point
	for _, p := range points {
		if p.At.After(x.From) && !p.At.Add(-p.Span).After(x.To) {
			x.Points = append(x.Points, p)
			all.Merge(&p)
		}
	}
	if size, ok := all.Get(history.CacheSize); ok {
		x.Cache = &Cache{uint64(size), uint64(all.Value(history.CacheGivenBack))}
	}
}

// tell makes the timeline: the warnings that still stood, then what happened
// from shortly before the first trouble until pings resumed.
func (x *Explanation) tell(events []history.Event, resumed int) {
	start := x.first().index
	for start > 0 && events[start-1].At.After(x.From) && !events[start-1].At.After(x.At.Add(lead)) {
		start--
	}
	for _, index := range standingWarnings(events[:start]) {
		x.add(events, index)
	}
	for index := start; index < len(events); index++ {
		late := index > x.last().index && events[index].At.Sub(x.last().until).Abs() > related
		if index == resumed || !late && (index < resumed || events[index].Kind == history.Changed) {
			x.add(events, index)
		}
	}
}

// standingWarnings returns the indexes of the warnings that nothing had cleared.
func standingWarnings(events []history.Event) (standing []int) {
	seen := map[string]bool{}
	for index, e := range slices.Backward(events) {
		if e.Kind == history.Started {
			break
		}
		if e.Kind == history.Changed && !seen[e.Cause] {
			if seen[e.Cause] = true; e.State > health.OK {
				standing = append(standing, index)
			}
		}
	}
	slices.Reverse(standing)
	return standing
}

// add puts an event on the timeline, unless another says the same better.
func (x *Explanation) add(events []history.Event, index int) {
	e := events[index]
	at, isTrouble := slices.BinarySearchFunc(x.troubles, index, func(t trouble, index int) int { return cmp.Compare(t.index, index) })
	entry := Entry{e.At, e.Kind, e.Cause, e.State, e.Message}
	switch kind := e.Kind; {
	case kind == history.Held, e.Cause == gate.UncleanStop && !isTrouble:
		return
	case e.Cause == health.OOMKillCheck && (len(x.Victims) > 0 || kind == history.Changed) && e.State != health.Unknown:
		return
	case kind == history.Stopped && index+1 < len(events) && events[index+1].Absence != nil && index < x.last().index:
		return
	case kind == history.PingAccepted && index < x.first().index:
		return
	case kind == history.PingWithheld: // the check's own entry has the figures
		parts := strings.SplitN(e.Message, ": ", 3)
		entry.Message = strings.Join(parts[:min(len(parts), 2)], ": ")
	case kind == history.Changed && e.State.Blocks() && slices.Contains(x.Causes, e.Cause): // and the incident's has the remedy
		entry.Message, _, _ = strings.Cut(e.Message, "; ")
	case isTrouble && e.Absence != nil:
		t := x.troubles[at]
		x.Timeline = append(x.Timeline, Entry{t.at, history.IncidentBegan, t.cause, health.Unhealthy, t.words + nextStep(t.cause)})
		if kind == history.NotRunning {
			return
		}
	case isTrouble:
		entry.Cause, entry.State = x.troubles[at].cause, health.Unhealthy
	}
	x.Timeline = append(x.Timeline, entry)
}

func nextStep(cause string) string {
	switch cause {
	case HostWentDown:
		return `; this is its last sign of life, so see "journalctl -b -1 -e"`
	case AgentKilled:
		return `; this is its last sign of life, so see "journalctl -u headroom"`
	}
	return ""
}

// countPings counts from the last ping before the incident to the first after it.
func (x *Explanation) countPings(log *history.Log, resumed int) {
	var p Pings
	began, ended := log.Events[x.first().index].Order, ^uint32(0)
	if resumed < len(log.Events) {
		p.Resumed, ended = log.Events[resumed].At, log.Events[resumed].Order
	}
	for _, point := range log.Points {
		if point.Order < began && point.Value(history.PingsAccepted) > 0 {
			p = Pings{LastAccepted: point.At, Resumed: p.Resumed}
		}
		if withheld := int(point.Value(history.PingsWithheld)); withheld > 0 {
			p.Withheld, p.WithheldAt = p.Withheld+withheld, append(p.WithheldAt, point.At)
		}
		if p.Failed += int(point.Value(history.PingsFailed)); point.Order > ended {
			break
		}
	}
	for _, e := range log.Events[x.first().index:x.last().index] {
		if e.Kind == history.PingAccepted {
			p.Interludes = append(p.Interludes, e.At)
		}
	}
	if !p.LastAccepted.IsZero() || !p.Resumed.IsZero() || p.Withheld+p.Failed > 0 {
		x.Pings = &p
	}
}
