package forecast

import (
	"fmt"
	"os"
	"time"

	"headroom/internal/health"
	"headroom/internal/human"
	"headroom/probe"
)

// Dirty pages alone prove nothing: a backup keeps the kernel's whole allowance
// of them, and the disk clears that every few seconds. They pile up when there
// are many, and the disk would need longer than longestDrain to write them,
// which is twice the age at which the kernel wants a page written.
const (
	longestDrain = time.Minute
	pileSpan     = 2 * time.Minute
)

// backlog follows a stretch of time in which many pages are dirty.
type backlog struct {
	many bool
	// since and written start the span being measured.
	since   time.Duration
	written uint64
	// rate is the bytes written a second in the last whole span, if measured.
	rate     float64
	measured bool
	latch    health.Latch
}

func (b *backlog) judge(config Config, now time.Duration, s probe.Sample) health.Check {
	if !s.Memory.OK() || !s.Paging.OK() {
		*b = backlog{}
		return health.Check{Message: "needs readings of memory and paging"}
	}
	waiting, limit := s.Memory.Value.Dirty+s.Memory.Value.Writeback, config.MaxDirty.Of(s.Memory.Value.Total)
	written := s.Paging.Value.PagesWritten
	switch many := waiting >= limit; {
	case !many || !b.many || written < b.written:
		*b = backlog{many: many, since: now, written: written, rate: b.rate, latch: b.latch}
	case now-b.since >= pileSpan:
		b.rate = float64(written-b.written) * float64(os.Getpagesize()) / (now - b.since).Seconds()
		b.since, b.written, b.measured = now, written, true
	}
	behind := b.measured && float64(waiting) > b.rate*longestDrain.Seconds()
	if !b.latch.Step(now, behind, waiting < limit/2) {
		return health.Check{State: health.OK, Message: fmt.Sprintf("%s waits to be written; threshold %s with the disks %s behind",
			human.Bytes(waiting), human.Bytes(limit), human.Duration(longestDrain))}
	}
	return health.Check{State: health.Warning, Recovering: !behind, Message: fmt.Sprintf(
		"%s waits to be written (threshold %s), and the disks take only %s a second; look for a slow or failing disk, or lower vm.dirty_bytes",
		human.Bytes(waiting), human.Bytes(limit), human.Bytes(b.rate))}
}
