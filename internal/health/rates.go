package health

import (
	"time"

	"headroom/probe"
)

// Rates are the host's paging and stalls over the last few seconds.
type Rates struct {
	Seconds float64 `json:"seconds"`
	// Stalls are shares of the time, from 0 to 1.
	MemorySome float64 `json:"memory_stall_some"`
	MemoryFull float64 `json:"memory_stall_full"`
	IOSome     float64 `json:"io_stall_some"`

	Refaults    float64 `json:"refaults_per_second"`
	Restores    float64 `json:"restores_per_second"`
	MajorFaults float64 `json:"major_faults_per_second"`
	SwapIns     float64 `json:"swap_ins_per_second"`
	PagesRead   float64 `json:"pages_read_per_second"`
	// ReadSize is the mean size of a disk read, or zero if that is not known.
	ReadSize float64 `json:"read_size_bytes"`
}

// markSpacing bounds the window's length, and is the least span that gives a rate.
const markSpacing = 500 * time.Millisecond

// rateSpan is the span that rates are averaged over. An average lingers for as
// long after a burst, so it is kept well under sustain.
func rateSpan(sustain time.Duration) time.Duration {
	return min(max(sustain/4, markSpacing), 10*time.Second)
}

type mark struct {
	uptime   time.Duration
	paging   probe.Paging
	pressure probe.Pressure
	reads    probe.DiskReads
}

// window holds the counters of the last span, oldest first.
type window struct {
	marks []mark
	// stalls says whether the marks include pressure.
	stalls bool
}

// advance adds a sample and returns the rates up to it, or nil if no earlier one will serve.
func (w *window) advance(s probe.Sample, span time.Duration) *Rates {
	if !s.Uptime.OK() || !s.Paging.OK() {
		return nil
	}
	now := mark{s.Uptime.Value, s.Paging.Value, s.Pressure.Value, s.Reads.Value}
	if len(w.marks) == 0 || now.uptime < w.marks[len(w.marks)-1].uptime || w.stalls != s.Pressure.OK() {
		*w = window{append(w.marks[:0], now), s.Pressure.OK()} // the first sample of a boot
		return nil
	}
	if now.uptime-w.marks[len(w.marks)-1].uptime >= markSpacing {
		w.marks = append(w.marks, now)
	}
	for len(w.marks) > 1 && now.uptime-w.marks[1].uptime >= span {
		w.marks = append(w.marks[:0], w.marks[1:]...)
	}
	if now.uptime-w.marks[0].uptime < markSpacing {
		return nil
	}
	return ratesBetween(w.marks[0], now)
}

func ratesBetween(a, b mark) *Rates {
	seconds := (b.uptime - a.uptime).Seconds()
	rate := func(before, after uint64) float64 { return float64(after-min(before, after)) / seconds }
	stall := func(before, after time.Duration) float64 { return min(max(after-before, 0).Seconds()/seconds, 1) }
	r := &Rates{
		Seconds:     seconds,
		MemorySome:  stall(a.pressure.MemorySome, b.pressure.MemorySome),
		MemoryFull:  stall(a.pressure.MemoryFull, b.pressure.MemoryFull),
		IOSome:      stall(a.pressure.IOSome, b.pressure.IOSome),
		Refaults:    rate(a.paging.Refaults, b.paging.Refaults),
		Restores:    rate(a.paging.Restores, b.paging.Restores),
		MajorFaults: rate(a.paging.MajorFaults, b.paging.MajorFaults),
		SwapIns:     rate(a.paging.SwapIns, b.paging.SwapIns),
		PagesRead:   rate(a.paging.PagesRead, b.paging.PagesRead),
	}
	if requests := rate(a.reads.Requests, b.reads.Requests); requests > 0 {
		r.ReadSize = rate(a.reads.Bytes, b.reads.Bytes) / requests
	}
	return r
}
