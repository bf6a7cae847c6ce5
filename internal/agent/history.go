package agent

import (
	"context"
	"time"

	"headroom/heartbeat"
	"headroom/internal/consumers"
	"headroom/internal/gate"
	"headroom/internal/health"
	"headroom/internal/history"
	"headroom/internal/human"
)

func failureCause(err error) string {
	if heartbeat.Unanswered(err) {
		return history.NetworkCause
	}
	return history.ReceiverCause
}

// chronicle keeps the history. The recorder and the watcher each do their
// waiting on a goroutine of their own. Its fields belong to the loop.
type chronicle struct {
	a        *Agent
	recorder *history.Recorder // nil until the agent has started
	gatherer history.Gatherer
	evidence
	cache cacheMeter
	// latest is the last sample's figures.
	latest history.Point
	// silent says that the next accepted ping ends a silence, and is worth an event.
	silent      bool
	lastFailure string
	// nextWithheld is when another ping will have been withheld, if that goes on.
	nextWithheld time.Time
}

func startHistory(ctx context.Context, a *Agent) (feature, error) {
	h := &chronicle{a: a, silent: true}
	h.handleCommands()
	return feature{
		observe: h.observe, event: h.event, reload: h.rewatch, stop: h.stop,
		detail: func() string { return h.detail(ctx) },
	}, nil
}

// begin opens the history, and has it say what came between the last run and this.
func (h *chronicle) begin(started history.Event) {
	log := h.a.log
	h.recorder = history.Record(history.Path(h.a.config.StateDir), func(w *history.Writer, tail history.Tail) {
		shelf := history.Passing
		if started.NoteAbsence(tail) {
			shelf = history.Lasting
		}
		w.AddEvent(shelf, started)
	}, func(err error) {
		if err != nil {
			log.printf("cannot write the history, so its latest records wait in memory; monitoring goes on: %v", err)
		} else {
			log.printf("the history is being written again")
		}
	})
	h.gatherer.Sink = h.recorder
	h.watch(h.a.config.Probe.Root)
}

func (h *chronicle) observe(t *Tick) {
	p := history.Measure(t.At, t.Verdict, t.Config.Health.Memory)
	h.cache.measure(&p, t.Cache)
	h.latest = p
	if step := h.gatherer.Add(p, bootClock(), t.Config.SampleInterval); step != 0 {
		way := " forward by "
		if step < 0 {
			way = " back by "
		}
		h.a.emit(Event{Kind: history.ClockStepped, Message: "the clock stepped" + way + human.Duration(step.Abs())})
	}
	if h.a.pinger.withheld && !t.At.Before(h.nextWithheld) && h.a.gate.Decide(t.At).Action == gate.Withhold {
		h.countWithheld(t.At)
	}
	// Memory is short from three times the threshold down, where sampling quickens too.
	h.short.Store(p.Value(history.Available) < 3*p.Value(history.Threshold))
	h.watcher.Notice(t.At, t.Sample, h.short.Load())
	if _, open := h.gatherer.Open(); !open && t.Verdict.Find(health.ThrashingCheck).State > health.OK {
		h.recorder.SyncWithin(history.FineSpan) // the host may be about to hang
	}
}

func (h *chronicle) countWithheld(now time.Time) {
	h.gatherer.Count(history.PingsWithheld)
	h.nextWithheld = h.a.pinger.config.Timing.Schedule.Next(now, now)
}

func (h *chronicle) event(e Event) {
	stored := history.Event{At: e.At, Kind: e.Kind, Cause: e.Cause, State: e.State, Message: e.Message, Boot: h.a.boot}
	if e.Kind == history.Started {
		h.begin(stored)
		return
	}
	if h.recorder == nil {
		return
	}
	keep := !e.Routine
	switch e.Kind {
	case history.Stopped:
		return // stop records it, after everything else
	case history.IncidentBegan:
		h.silent = true
		h.gatherer.Count(history.Incidents)
		h.gatherer.Cut()
		h.recorder.AddEvent(history.Lasting, stored)
		h.gatherEvidence(e.Cause)
		return
	case history.Changed:
		keep = e.State != health.NotApplicable
		if e.State.Blocks() {
			h.gatherer.Cut() // so that the sample which showed it is synced with it
		}
	case history.PingAccepted:
		h.gatherer.Count(history.PingsAccepted)
		keep, h.silent, h.lastFailure = h.silent, false, ""
	case history.PingFailed:
		h.gatherer.Count(history.PingsFailed)
		keep, h.silent, h.lastFailure = e.Cause != h.lastFailure, true, e.Cause
	case history.PingWithheld:
		h.silent = true
		h.countWithheld(e.At)
	}
	if keep {
		h.recorder.AddEvent(history.Passing, stored)
	}
}

func (h *chronicle) stop() {
	if h.recorder == nil {
		return
	}
	await(h.watcher.Close(), lookPatience)
	h.gatherer.Cut()
	h.recorder.AddEvent(history.Passing, history.Event{At: time.Now(), Kind: history.Stopped, Message: "the agent was stopped", Boot: h.a.boot})
	await(h.recorder.Close(), exitPatience)
}

// record stores a finding about memory. Any goroutine may call it.
func (h *chronicle) record(shelf history.Shelf, kind history.Kind, message string, holders consumers.Holders, victims []consumers.Victim) {
	h.recorder.AddEvent(shelf, history.Event{At: time.Now(), Kind: kind, Message: message, Boot: h.a.boot, Holders: &holders, Victims: victims})
}
