// Package why reads a history as a list of incidents, and explains one. It does
// no I/O, and knows nothing of how its findings are shown.
package why

import (
	"slices"
	"strings"
	"time"

	"headroom/internal/gate"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/internal/human"
)

// The causes that are no check's name, nor the gate's, nor a failed ping's.
const (
	HostRebooted = "reboot"
	HostWentDown = "host_down"
	AgentStopped = "agent_stopped"
	AgentKilled  = "agent_killed"
)

// Troubles this close together are one incident, so that a leak, the kill and
// the reboot that follow are told as one story; but it runs an hour at most.
const (
	related         = 15 * time.Minute
	longestIncident = time.Hour
)

// Incident is one or more troubles, any of which can silence the heartbeat.
type Incident struct {
	// Number counts from the latest, which is 1.
	Number int       `json:"number"`
	At     time.Time `json:"at"`
	// Causes are in the order that they first appeared.
	Causes  []string `json:"causes"`
	Summary string   `json:"summary"`

	troubles []trouble
}

type trouble struct {
	// index is that of its event.
	index     int
	at, until time.Time
	cause     string
	words     string
}

// troubles picks out the events that are, or tell of, a reason for silence.
func troubles(events []history.Event) (found []trouble) {
	explained := false // this run's start has said how the last one ended
	for i, e := range events {
		t := trouble{index: i, at: e.At, until: e.At, cause: e.Cause}
		switch kind := e.Kind; {
		case kind == history.Started || kind == history.NotRunning:
			if explained = e.Absence != nil && !e.Absence.Clean; e.Absence == nil {
				continue
			}
			t.at = e.Absence.Since
			t.cause, t.words = absenceWords(e)
		case kind == history.Killed:
			t.cause, t.words = health.OOMKillCheck, e.Message
		case kind == history.IncidentBegan && (e.Cause != gate.UncleanStop || !explained):
			t.words = incidentWords(e.Cause)
		case kind == history.PingFailed && e.Cause == history.NetworkCause:
			t.words = "the network was down, or the receiver was"
		case kind == history.PingFailed:
			t.words = "the receiver refused the ping"
		default:
			continue
		}
		found = append(found, t)
	}
	return found
}

func absenceWords(e history.Event) (cause, words string) {
	end := "; it was back after " + human.Duration(e.At.Sub(e.Absence.Since).Round(time.Second))
	if e.Kind == history.NotRunning {
		end = "; the agent has not run since"
	} else if e.At.Before(e.Absence.Since) {
		end = "" // the clock went back, so how long is not known
	}
	switch gone := e.Absence; {
	case gone.Rebooted && gone.Clean:
		return HostRebooted, "the host rebooted" + end
	case gone.Rebooted:
		return HostWentDown, "the host went down with no shutdown, and rebooted" + end
	case gone.Clean:
		return AgentStopped, "the agent was stopped" + end
	}
	return AgentKilled, "the agent was killed or crashed" + end
}

func incidentWords(cause string) string {
	switch cause {
	case health.MemoryCheck:
		return "memory ran short"
	case health.OOMKillCheck:
		return "the OOM killer took a process"
	case health.ThrashingCheck:
		return "the host thrashed"
	case gate.Freeze:
		return "the agent or the host froze"
	case gate.UncleanStop:
		return "the agent did not stop cleanly"
	case gate.Drill:
		return "a drill was run"
	}
	return "the " + cause + " check failed"
}

// Incidents returns a history's incidents, latest first.
func Incidents(events []history.Event) []Incident {
	incidents := []Incident{}
	for rest := troubles(events); len(rest) > 0; {
		first, last := len(rest)-1, rest[len(rest)-1]
		for first > 0 && rest[first].at.Sub(rest[first-1].until).Abs() <= related && last.at.Sub(rest[first-1].until).Abs() <= longestIncident {
			first--
		}
		i := Incident{Number: len(incidents) + 1, At: rest[first].at, troubles: rest[first:]}
		i.summarise(events)
		incidents, rest = append(incidents, i), rest[:first]
	}
	return incidents
}

// summarise gives each cause one phrase, from the last trouble that says most.
func (i *Incident) summarise(events []history.Event) {
	var phrases []string
	for _, t := range i.troubles {
		e := events[t.index]
		switch at := slices.Index(i.Causes, t.cause); {
		case at < 0:
			i.Causes, phrases = append(i.Causes, t.cause), append(phrases, t.words)
		case len(e.Victims) > 0 || e.Absence != nil:
			phrases[at] = t.words
		}
	}
	if holders := i.holders(events); holders != nil {
		// A tenth of what the named consumers hold is more than everyday movement.
		var all uint64
		for _, h := range holders.List {
			all += h.Bytes + h.Swap
		}
		at := slices.IndexFunc(i.Causes, func(cause string) bool { return cause == health.MemoryCheck || cause == health.ThrashingCheck })
		if gainer, ok := holders.Gainer(); ok && at >= 0 && gainer.Gained >= int64(all/10) {
			phrases[at] += " as " + gainer.Name + " gained " + human.Bytes(gainer.Gained)
		}
	}
	i.Summary = strings.Join(phrases, "; then ")
}
