package agent

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// alarm is a timer kept by the kernel. With one of Go's, the runtime's monitor
// thread wakes on time and the poller a thousandth of the wait late, and the
// monitor spins in between, at about the cost of the sample itself.
type alarm struct {
	fd   int
	file *os.File
}

// newAlarm calls ring, from a goroutine of its own, each time the alarm goes off.
func newAlarm(ring func()) (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot make a timer: %w", err)
	}
	a := &alarm{fd, os.NewFile(uintptr(fd), "alarm")}
	go func() {
		for count := make([]byte, 8); ; ring() {
			if _, err := a.file.Read(count); err != nil {
				return
			}
		}
	}()
	return a, nil
}

// set replaces the time at which the alarm goes off.
func (a *alarm) set(wait time.Duration) {
	when := unix.ItimerSpec{Value: unix.NsecToTimespec(max(int64(wait), 1))} // zero would disarm it
	_ = unix.TimerfdSettime(a.fd, 0, &when, nil)                             // fails only on a bad argument
}

func (a *alarm) close() { a.file.Close() }
