package history

import (
	"bytes"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"headroom/internal/consumers"
	"headroom/internal/human"
)

var epoch = time.Unix(1_800_000_000, 0)

// point is the nth since the epoch.
func point(n int, available float64) Point {
	p := Point{At: epoch.Add(time.Duration(n+1) * FineSpan), Span: FineSpan}
	p.Add(Available, available)
	p.Add(MemoryStall, 1/available)
	p.Add(PingsAccepted, 1)
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readAll(t testing.TB, path string) *Log {
	t.Helper()
	log, err := Read(path, time.Time{})
	must(t, err)
	return log
}

func merged(points []Point) (all Point) {
	for i := range points {
		all.Merge(&points[i])
	}
	return all
}

// sample writes a little to every ring, and returns the file and where each record ends.
func sample(t testing.TB) (file []byte, records []placed) {
	w, _ := NewWriter(Path(t.TempDir()))
	for n := range 15 {
		w.AddPoint(point(n, float64(100+n)))
		if n%6 == 0 {
			w.AddEvent([]Shelf{Lasting, Passing, Latest}[n/6], Event{At: point(n, 1).At, Kind: "test"})
		}
	}
	records = slices.Clone(w.unwritten)
	must(t, w.Flush())
	must(t, w.file.Close())
	file, err := os.ReadFile(w.path)
	must(t, err)
	return file, records
}

func TestFortyDaysFitAndTheWorstOfThirtySurvives(t *testing.T) {
	const perDay = int(human.Day / FineSpan)
	const total, spike = 40 * perDay, 10*perDay + 3
	w, _ := NewWriter(Path(t.TempDir()))
	for n := range total {
		available := 1000.0
		if n == spike {
			available = 7
		}
		if w.AddPoint(point(n, available)); n%500 == 0 {
			w.unwritten = slices.DeleteFunc(w.unwritten, func(p placed) bool { return p.ring == fineRing && n < total-2000 }) // for speed
			must(t, w.Flush())
		}
	}
	must(t, w.Close())
	if info, err := os.Stat(w.path); err != nil || info.Size() > 5*human.MiB {
		t.Errorf("the file is %v, %v", info, err)
	}
	points := readAll(t, w.path).Points
	all := merged(points)
	if all.Span < Horizon || all.Value(Available) != 7 || all.Value(MemoryStall) != float64(float32(1.0/7)) {
		t.Errorf("over %v, the worst is %v and %v", all.Span, all.Value(Available), all.Value(MemoryStall))
	}
	if all.Value(PingsAccepted) != float64(all.Span/FineSpan) {
		t.Errorf("%v pings in %v", all.Value(PingsAccepted), all.Span)
	}
	for i, p := range points[1:] {
		if !p.At.Add(-p.Span).Equal(points[i].At) || all.At.Sub(p.At) <= time.Hour && p.Span != FineSpan {
			t.Fatalf("%+v follows %+v", p, points[i])
		}
	}
}

func TestCutOffAtAnyByteItGivesAllThatWasWhole(t *testing.T) {
	file, records := sample(t)
	// Every byte of the header and of each record. Between them are only zeros.
	var cuts []int
	for cut := range len(header) + 2 {
		cuts = append(cuts, cut)
	}
	for _, r := range records {
		for n := range len(r.slot) + 2 {
			cuts = append(cuts, int(r.offset)+n)
		}
	}
	for cut := 0; cut < len(file); cut += 40009 {
		cuts = append(cuts, cut)
	}
	for _, cut := range cuts {
		var whole [ringCount]int
		for _, r := range records {
			if int(r.offset)+len(r.slot) <= cut {
				whole[r.ring]++
			}
		}
		log, err := read(bytes.NewReader(file[:cut]), epoch)
		if err != nil || len(log.Points) != whole[fineRing] || len(log.Events) != whole[lastingRing]+whole[passingRing] ||
			(log.Tail.Latest.Kind != "") != (whole[latestRing] == 1) {
			t.Fatalf("cut at %d, with %v whole: %+v, %v", cut, whole, log, err)
		}
	}
}

func TestWritingCarriesOnInAFileThatWasCutOff(t *testing.T) {
	file, records := sample(t)
	for _, cut := range []int{0, 5, int(records[0].offset) + 3*pointSlot + 1, int(passingRing.offset()) + 9} {
		path := Path(t.TempDir())
		must(t, os.WriteFile(path, file[:cut], 0o600))
		before := readAll(t, path)
		w, _ := NewWriter(path)
		w.AddPoint(point(99, 5))
		must(t, w.Close())
		after := readAll(t, path)
		if len(after.Points) != len(before.Points)+1 || after.Points[len(before.Points)].Value(Available) != 5 || !reflect.DeepEqual(after.Events, before.Events) {
			t.Errorf("cut at %d: %+v became %+v", cut, before, after)
		}
	}
}

func TestADamagedFinePointFallsBackOnItsMinute(t *testing.T) {
	file, records := sample(t)
	file[records[0].offset+20]++
	copy(file, "garbage")
	log, err := read(bytes.NewReader(file), epoch)
	must(t, err)
	if all := merged(log.Points); len(log.Points) != 10 || all.Value(Available) != 100 || all.Span != 15*FineSpan {
		t.Errorf("%+v", log.Points)
	}
}

func TestTheSecondsBeforeACrashOutlastTheFinePoints(t *testing.T) {
	crashed, _ := NewWriter(Path(t.TempDir()))
	crashed.AddPoint(point(0, 3))
	must(t, crashed.Flush())
	w, tail := NewWriter(crashed.path)
	for n := range 2 * rings[fineRing].slots {
		w.AddPoint(point(n+1, 1000))
	}
	must(t, w.Close())
	if first := readAll(t, w.path).Points[0]; first.Value(Available) != 3 || !tail.At.Equal(first.At) {
		t.Errorf("the first point is %+v, and the tail was %+v", first, tail)
	}
}

// limitFiles has the kernel refuse writes past an offset, as a full disk does.
func limitFiles(t *testing.T, size int64) (lift func()) {
	var usual unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &usual))
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(size), Max: usual.Max}))
	lift = func() { must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &usual)) }
	t.Cleanup(lift)
	return lift
}

func TestWhatAFullDiskRefusesWaitsInBoundedMemory(t *testing.T) {
	w, _ := NewWriter(Path(t.TempDir()))
	lift := limitFiles(t, lastingRing.offset()+2048+100)
	w.AddEvent(Lasting, Event{At: epoch, Kind: "whole"})
	w.AddEvent(Lasting, Event{At: epoch, Kind: "torn"})
	for n := range 6000 {
		if w.AddPoint(point(n, 50)); n%1000 == 999 && w.Flush() == nil {
			t.Fatal("the refusal went unreported")
		}
	}
	if log := readAll(t, w.path); len(log.Events) != 1 || len(log.Points) != rings[fineRing].slots || len(w.unwritten)*pointSlot > mostUnwritten {
		t.Errorf("%d points and %+v; %d records wait", len(log.Points), log.Events, len(w.unwritten))
	}
	lift()
	must(t, w.Close())
	if log := readAll(t, w.path); len(log.Events) != 2 || merged(log.Points).Span < 12*time.Hour {
		t.Errorf("%v and %+v", merged(log.Points).Span, log.Events)
	}
}

func TestADeletedFileIsMadeAgain(t *testing.T) {
	w, _ := NewWriter(Path(t.TempDir()))
	w.AddPoint(point(0, 1))
	must(t, w.Flush())
	must(t, os.Remove(w.path))
	w.AddEvent(Passing, Event{At: epoch, Kind: "after"})
	must(t, w.Close())
	if events := readAll(t, w.path).Events; len(events) != 1 {
		t.Errorf("%+v", events)
	}
}

func TestAClockStepLosesNothingAndKeepsTheOrder(t *testing.T) {
	for _, step := range []time.Duration{-50 * 365 * human.Day, -time.Hour, -15 * time.Second, time.Hour, 400 * human.Day} {
		w, _ := NewWriter(Path(t.TempDir()))
		g, seen := Gatherer{Sink: w}, time.Duration(0)
		for n := range 100 {
			steady := time.Duration(n) * 5 * time.Second
			p := Point{At: epoch.Add(steady)}
			if n >= 45 {
				p.At = p.At.Add(step)
			}
			p.Add(Available, float64(1000-n))
			p.Add(PingsAccepted, 1)
			seen += g.Add(p, steady, 5*time.Second)
		}
		g.Cut()
		must(t, w.Close())
		points := readAll(t, w.path).Points
		falling := slices.IsSortedFunc(points, func(a, b Point) int { return int(b.Value(Available) - a.Value(Available)) })
		if all := merged(points); seen != step || !falling || all.Value(PingsAccepted) != 100 || all.Span != 99*5*time.Second {
			t.Errorf("a step of %v, seen as %v: %v pings in %v", step, seen, all.Value(PingsAccepted), all.Span)
		}
	}
}

func TestAFreezeStaysBlank(t *testing.T) {
	w, _ := NewWriter(Path(t.TempDir()))
	g := Gatherer{Sink: w}
	for _, seconds := range []int{0, 5, 10, 595, 600} {
		steady := time.Duration(seconds) * time.Second
		g.Add(Point{At: epoch.Add(steady)}, steady, 5*time.Second)
	}
	must(t, w.Close())
	var drawn string
	for _, c := range Columns(readAll(t, w.path).Points, epoch, epoch.Add(10*time.Minute), 10) {
		drawn += map[bool]string{true: " ", false: "#"}[c.At.IsZero()]
	}
	if drawn != "#        #" {
		t.Errorf("%q", drawn)
	}
}

func TestAnotherVersionIsRefusedAndSetAside(t *testing.T) {
	path := Path(t.TempDir())
	must(t, os.WriteFile(path, []byte(magic+"2\n"), 0o600))
	if _, err := Read(path, epoch); err == nil || !strings.Contains(err.Error(), "another release") {
		t.Errorf("Read: %v", err)
	}
	NewWriter(path)
	_, err := os.Stat(path + ".unreadable")
	must(t, err)
}

func TestAnEventTooLargeIsShortenedAndFlappingSparesIncidents(t *testing.T) {
	w, _ := NewWriter(Path(t.TempDir()))
	holder := consumers.Holder{Name: strings.Repeat("<", 80), Bytes: 1}
	w.AddEvent(Lasting, Event{At: epoch, Kind: "incident", Holders: &consumers.Holders{List: slices.Repeat([]consumers.Holder{holder}, 10)}})
	for range 2 * rings[passingRing].slots {
		w.AddEvent(Passing, Event{At: epoch, Kind: "changed", Message: "start" + strings.Repeat("é<", 100)})
	}
	must(t, w.Close())
	events := readAll(t, w.path).Events
	if len(events) != 1+rings[passingRing].slots || events[0].Holders.List[0] != holder || !strings.HasPrefix(events[1].Message, "starté<") {
		t.Errorf("%d events, from %+v", len(events), events[:2])
	}
}

func TestAStalledDiskHoldsUpNoCaller(t *testing.T) {
	path, stalled := Path(t.TempDir()), make(chan struct{})
	r := Record(path, func(*Writer, Tail) { <-stalled }, func(err error) { t.Error(err) })
	r.AddEvent(Lasting, Event{At: epoch, Kind: "first"})
	drained := r.Flush()
	for n := range 10 * backlog {
		r.AddPoint(point(n, 1))
	}
	close(stalled)
	<-drained
	for len(r.jobs) > 0 {
		time.Sleep(time.Millisecond)
	}
	<-r.Close()
	if log := readAll(t, path); len(log.Events) != 1 || len(log.Points) != backlog-2 {
		t.Errorf("%d events and %d points", len(log.Events), len(log.Points))
	}
}

func TestCellsAreNeverFormulas(t *testing.T) {
	for text, want := range map[string]string{
		"nginx": "nginx", "=1+1": "'=1+1", " @x": "' @x", "-.slice": "'-.slice", "a;=b; c": "a;'=b; c", "\t=1\n": `\t=1\n`,
	} {
		if got := cell(text); got != want {
			t.Errorf("cell(%q) = %q, want %q", text, got, want)
		}
	}
}

// FuzzRead seals its input, since chance would never pass a checksum.
func FuzzRead(f *testing.F) {
	p := point(0, 1)
	f.Add(p.encode(), []byte(header))
	f.Add([]byte(`{"at":"2027-01-01T00:00:00Z","kind":"x","holders":{"list":[{"name":"="}]},"absence":{}}`), []byte(magic))
	f.Fuzz(func(t *testing.T, payload, start []byte) {
		file := make([]byte, lastingRing.offset()+2048)
		for id := range passingRing {
			copy(file[id.offset():], seal(id, uint32(id+1), payload))
		}
		copy(file, start)
		if log, err := read(bytes.NewReader(file), epoch); err == nil {
			Columns(log.Points, epoch, epoch.Add(time.Hour), 70)
			must(t, log.WriteCSV(io.Discard))
			_ = log.WriteJSON(io.Discard) // it may refuse a year that JSON cannot name
		}
	})
}

func TestALinkInPlaceOfTheFileIsNotFollowed(t *testing.T) {
	path, elsewhere := Path(t.TempDir()), Path(t.TempDir())
	must(t, os.WriteFile(elsewhere, []byte("precious"), 0o600))
	must(t, os.Symlink(elsewhere, path))
	w, _ := NewWriter(path)
	w.AddPoint(point(0, 1))
	err := w.Close()
	if text, _ := os.ReadFile(elsewhere); err == nil || string(text) != "precious" {
		t.Errorf("the link's target has %d bytes: %v", len(text), err)
	}
}
