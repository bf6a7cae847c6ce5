package why

import (
	"slices"
	"testing"
	"time"

	"headroom/internal/consumers"
	"headroom/internal/health"
	"headroom/internal/history"
)

func minute(n int) time.Time { return time.Unix(1_800_000_000+60*int64(n), 0) }

// story builds a log, in the order of writing.
type story struct{ history.Log }

func (s *story) order() uint32 { return uint32(len(s.Events) + len(s.Points) + 1) }

func (s *story) event(at int, kind history.Kind, cause string) *history.Event {
	s.Events = append(s.Events, history.Event{At: minute(at), Order: s.order(), Kind: kind, Cause: cause, Message: string(kind) + " " + cause})
	return &s.Events[len(s.Events)-1]
}

func (s *story) point(at int, series history.Series, value float64) {
	p := history.Point{At: minute(at), Span: time.Minute, Order: s.order()}
	p.Add(series, value)
	s.Points = append(s.Points, p)
}

func (s *story) summaries() (all []string) {
	for _, i := range Incidents(s.Events) {
		all = append(all, i.Summary)
	}
	return all
}

func TestEachKindOfSilenceHasItsWords(t *testing.T) {
	var s story
	s.event(0, history.Started, "")
	s.event(100, history.PingFailed, history.NetworkCause)
	s.event(200, history.PingFailed, history.ReceiverCause)
	s.event(330, history.Started, "").Absence = &history.Absence{Since: minute(300), Clean: true}
	s.event(402, history.Started, "").Absence = &history.Absence{Since: minute(400), Clean: true, Rebooted: true}
	s.event(501, history.Started, "").Absence = &history.Absence{Since: minute(500)}
	s.event(501, history.IncidentBegan, "unclean_stop")
	s.event(600, history.IncidentBegan, "disk")
	s.event(-9999, history.Started, "").Absence = &history.Absence{Since: minute(700), Rebooted: true} // a host with no battery
	want := []string{
		"the host went down with no shutdown, and rebooted",
		"the disk check failed",
		"the agent was killed or crashed; it was back after 1m",
		"the host rebooted; it was back after 2m",
		"the agent was stopped; it was back after 30m",
		"the receiver refused the ping",
		"the network was down, or the receiver was",
	}
	if got := s.summaries(); !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
	for _, i := range Incidents(s.Events) {
		if x := Explain(&s.Log, i, minute(-9990)); !x.To.After(x.From) || !slices.ContainsFunc(x.Timeline, func(e Entry) bool { return e.Cause == i.Causes[0] }) {
			t.Errorf("%+v", x)
		}
	}
}

func TestAKillLoopIsToldAnHourAtATime(t *testing.T) {
	var s story
	for n := range 150 {
		if s.event(n, history.IncidentBegan, health.OOMKillCheck); n == 100 {
			s.event(n, history.PingAccepted, "")
		}
	}
	s.point(150, history.PingsWithheld, 1)
	if p := Explain(&s.Log, Incidents(s.Events)[0], minute(150)).Pings; !slices.Equal(p.Interludes, []time.Time{minute(100)}) || !p.Resumed.IsZero() {
		t.Errorf("%+v", p)
	}
	if incidents := Incidents(s.Events); len(incidents) != 3 || !incidents[0].At.Equal(minute(89)) || len(incidents[0].Causes) != 1 {
		t.Errorf("%+v", incidents)
	}
}

func TestAnExplanationHasTheWarningTheCacheAndThePings(t *testing.T) {
	var s story
	s.event(0, history.Started, "")
	s.event(10, history.Changed, "disk_filling").State = health.Warning
	s.event(20, history.Changed, "disk_filling").State = health.OK
	s.event(30, history.Changed, "leak").State = health.Warning
	s.point(100, history.PingsWithheld, 1)
	s.point(101, history.CacheGivenBack, 999)
	s.point(290, history.PingsAccepted, 1)
	s.point(295, history.CacheSize, 32<<20)
	s.point(298, history.CacheGivenBack, 20<<20)
	s.point(299, history.CacheGivenBack, 8<<20)
	s.event(300, history.IncidentBegan, health.MemoryCheck)
	s.event(300, history.Held, "").Holders = &consumers.Holders{Since: minute(295), List: []consumers.Holder{
		{Name: "db", Bytes: 200 << 20}, {Name: "leaky", Bytes: 150 << 20, Gained: 140 << 20},
	}}
	s.point(305, history.PingsWithheld, 1)
	s.point(320, history.PingsWithheld, 1)
	s.event(330, history.PingAccepted, "")
	s.point(331, history.PingsAccepted, 1)
	s.point(400, history.PingsWithheld, 1)

	x := Explain(&s.Log, Incidents(s.Events)[0], minute(500))
	var told []string
	for _, e := range x.Timeline {
		told = append(told, e.Message)
	}
	if want := []string{"changed leak", "incident memory", "ping_accepted "}; !slices.Equal(told, want) {
		t.Errorf("timeline: %q", told)
	}
	if x.Summary != "memory ran short as leaky gained 140 MiB" || *x.Cache != (Cache{32 << 20, 28 << 20}) {
		t.Errorf("%q, %+v", x.Summary, x.Cache)
	}
	if p := x.Pings; p.LastAccepted != minute(290) || p.Resumed != minute(330) || !slices.Equal(p.WithheldAt, []time.Time{minute(305), minute(320)}) {
		t.Errorf("%+v", p)
	}
}
