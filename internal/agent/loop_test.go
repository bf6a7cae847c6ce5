package agent

import (
	"slices"
	"testing"
	"time"

	"headroom/internal/health"
)

func TestAFirstAnswerIsNewsEvenIfItIsUnknownToo(t *testing.T) {
	a := resumed(t, versionOne(time.Now(), "false", ""))
	var said []string
	a.features = []feature{{event: func(e Event) { said = append(said, e.Message) }}}
	var before Tick
	for _, message := range []string{"wait", "wait", "no bus", "no bus"} {
		var now Tick
		now.Verdict.Add(health.Check{Name: "db", State: health.Unknown, Message: message, Pending: message == "wait"})
		a.noteChanges(before, now)
		before = now
	}
	if !slices.Equal(said, []string{"db is unknown: wait", "db is unknown: no bus"}) {
		t.Errorf("%q", said)
	}
}
