package probe

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// Pressure is how long tasks have stalled since boot (PSI): "some" counts while
// any task waits, "full" while all do.
type Pressure struct {
	MemorySome, MemoryFull, IOSome time.Duration
}

// stalls is what one pressure file said, while its content had this digest.
type stalls struct {
	digest     uint64
	some, full time.Duration
}

func (p *Prober) readPressure() (Pressure, error) {
	err := p.readStalls("proc/pressure/memory", &p.memoryStalls)
	if err == nil {
		err = p.readStalls("proc/pressure/io", &p.ioStalls)
	}
	if err != nil {
		return Pressure{}, err
	}
	return Pressure{p.memoryStalls.some, p.memoryStalls.full, p.ioStalls.some}, nil
}

// readStalls parses a file only if it has changed, which on a calm host is seldom.
func (p *Prober) readStalls(name string, last *stalls) error {
	digest, err := p.digest(name)
	if err != nil || digest == last.digest {
		return absentIfMissing(err)
	}
	proc, err := p.proc()
	if err != nil {
		return err
	}
	stats, err := proc.PSIStatsForResource(path.Base(name))
	if err != nil {
		return absentIfMissing(err)
	}
	if stats.Some == nil || stats.Full == nil {
		return fmt.Errorf("%s lacks its totals", p.path(name))
	}
	*last = stalls{digest, time.Duration(stats.Some.Total) * time.Microsecond, time.Duration(stats.Full.Total) * time.Microsecond}
	return nil
}

// stallTrigger asks for an event when tasks wait on memory for 150 ms out of
// 2 s, the shortest window that an unprivileged process may use.
const stallTrigger = "some 150000 2000000\x00"

// OnStall calls wake, from a goroutine of its own, whenever the kernel reports
// a memory stall, until ctx ends. An event is only a reason to take a sample:
// some kernels send a spurious first one.
func (p *Prober) OnStall(ctx context.Context, wake func()) error {
	if !p.live {
		return ErrAbsent
	}
	trigger, err := unix.Open(p.path("proc/pressure/memory"), unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return absentIfMissing(err)
	}
	var stop [2]int
	if _, err = unix.Write(trigger, []byte(stallTrigger)); err == nil {
		err = unix.Pipe2(stop[:], unix.O_CLOEXEC)
	}
	if err != nil {
		unix.Close(trigger)
		return absentIfMissing(err)
	}
	context.AfterFunc(ctx, func() { unix.Close(stop[1]) })
	go func() {
		defer unix.Close(trigger)
		defer unix.Close(stop[0])
		// Go's poller does not watch for POLLPRI, so this occupies a thread.
		fds := []unix.PollFd{{Fd: int32(trigger), Events: unix.POLLPRI}, {Fd: int32(stop[0])}}
		for {
			_, err := unix.Poll(fds, -1)
			if errors.Is(err, unix.EINTR) {
				continue
			}
			if err != nil || fds[1].Revents != 0 || fds[0].Revents != unix.POLLPRI {
				return
			}
			wake()
		}
	}()
	return nil
}
