package consumers

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"headroom/internal/fakehost"
	"headroom/internal/human"
	"headroom/probe"
)

type unit = fakehost.Unit

func look(t *testing.T, tracker *Tracker) Finding {
	t.Helper()
	f, err := tracker.Look()
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestVictims(t *testing.T) {
	const app, db, job = "system.slice/app.service", "system.slice/db.service", "user.slice/job.scope"
	for name, c := range map[string]struct {
		kill func(*fakehost.Host)
		want []Victim
	}{
		"a unit that lives on has counted it": {func(h *fakehost.Host) {
			h.SetUnit(db, unit{Anon: 90, Kills: 3})
			h.RemoveUnit(app) // it happened to end
		}, []Victim{{"db.service", 100 << 20, false}}},
		"a unit that is gone, and not a larger one in another slice": {func(h *fakehost.Host) {
			h.RemoveUnit(app)
			h.RemoveUnit(job)
		}, []Victim{{"app.service", 50 << 20, true}}},
		"a unit that has been restarted": {func(h *fakehost.Host) {
			h.RemoveUnit(app)
			h.SetUnit(app, unit{Anon: 1})
		}, []Victim{{"app.service", 50 << 20, true}}},
		"nobody, if it came and went between looks": {func(h *fakehost.Host) { h.SetUnit(db, unit{Anon: 80, Kills: 2}) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := fakehost.New(t)
				h.SetUnit("system.slice", unit{Kills: 2})
				h.SetUnit("user.slice", unit{})
				h.SetUnit(app, unit{Anon: 50})
				h.SetUnit(db, unit{Anon: 100, Kills: 2})
				h.SetUnit(job, unit{Anon: 200})
				h.SetCounters(fakehost.Counters{OOMKills: 2})
				tracker := NewTracker(h.Root)
				if f := look(t, tracker); f.Kill != nil {
					t.Fatalf("old kills count: %+v", f.Kill)
				}
				h.SetCounters(fakehost.Counters{OOMKills: 3})
				h.SetUnit("system.slice", unit{Kills: 3})
				c.kill(h)
				if kill := look(t, tracker).Kill; !slices.Equal(kill.Victims, c.want) || kill.Before.List[0].Name != "job.scope" {
					t.Errorf("%+v, want %+v", kill, c.want)
				}
				if f := look(t, tracker); f.Kill != nil {
					t.Errorf("told twice: %+v", f.Kill)
				}
			})
		})
	}
}

func TestAProcessThatIsSlowToDieIsStillFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fakehost.New(t)
		h.SetProcess(10, "node", 200, 0)
		h.SetProcess(11, "cron", 1, 0)
		tracker := NewTracker(h.Root)
		look(t, tracker)
		h.SetCounters(fakehost.Counters{OOMKills: 1})
		h.Remove("proc/11")
		time.AfterFunc(100*time.Millisecond, func() { h.Remove("proc/10") })
		if got := look(t, tracker).Kill.Victims; !slices.Equal(got, []Victim{{"node", 200 << 20, true}}) {
			t.Errorf("%+v", got)
		}
	})
}

func TestASmallLeakIsNamedBesideLargerUnitsEvenInSwap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := fakehost.New(t)
		for n := range 12 {
			h.SetUnit(fmt.Sprintf("big%d.service", n), unit{Anon: 100})
		}
		tracker, began := NewTracker(h.Root), time.Now()
		for hour := range uint64(16) {
			h.SetUnit("leaky.service", unit{Anon: 5, Swap: 5 * hour})
			look(t, tracker)
			time.Sleep(time.Hour)
		}
		holders := look(t, tracker).Holders
		// Growth within a fiftieth of the whole moves the baseline along, and no more than that.
		if gainer, _ := holders.Gainer(); gainer.Name != "leaky.service" || gainer.Gained != 55<<20 || holders.Since.Sub(began) != 4*time.Hour {
			t.Errorf("%+v", holders)
		}
		for range 25 {
			time.Sleep(time.Hour)
			holders = look(t, tracker).Holders
		}
		if gainer, ok := holders.Gainer(); ok {
			t.Errorf("a day later, %+v", gainer)
		}
	})
}

func TestTheWatcherLooksOnlyWithReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		looks := 0
		w := Watch(fakehost.New(t).Root, func(Finding) { looks++ })
		defer w.Close()
		s := probe.Sample{Memory: probe.Reading[probe.Memory]{Value: probe.Memory{Total: human.GiB, Available: human.GiB}}}
		minute := func(fall uint64, short bool) int {
			before := looks
			for range 600 {
				s.Memory.Value.Available = human.GiB - (human.GiB-s.Memory.Value.Available+fall)%(human.GiB/2)
				w.Notice(time.Now(), s, short)
				time.Sleep(100 * time.Millisecond)
				synctest.Wait()
			}
			return looks - before
		}
		got := []int{minute(0, false), minute(human.KiB, true), minute(20*human.MiB, false), minute(20*human.MiB, true)}
		minute(0, false)
		s.OOMKills.Value++
		if got = append(got, minute(0, false)); !slices.Equal(got, []int{1, 0, 6, 200, 1}) {
			t.Errorf("looks at the start, when still, moving, short, and after a kill: %v", got)
		}
	})
}
