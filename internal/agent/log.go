package agent

import (
	"fmt"
	"io"
	"os"
	"time"

	"headroom/internal/human"
)

const (
	logBacklog = 64
	// exitPatience is how long stopping waits for a stuck log or disk.
	exitPatience = 3 * time.Second
)

// logger writes lines from a goroutine of its own. A journal that has stalled,
// as it will on a thrashing host, loses lines and delays no sample.
type logger struct {
	lines   chan string
	done    chan struct{}
	stamped bool
}

func newLogger(w io.Writer) *logger {
	l := &logger{make(chan string, logBacklog), make(chan struct{}), os.Getenv("JOURNAL_STREAM") == ""}
	go func() {
		defer close(l.done)
		for line := <-l.lines; line != ""; line = <-l.lines {
			fmt.Fprintln(w, line)
		}
	}()
	return l
}

// printf may be called from any goroutine. Outside text stays one plain line.
func (l *logger) printf(format string, args ...any) {
	line := human.Text(fmt.Sprintf(format, args...))
	if l.stamped {
		line = time.Now().Format(time.DateTime) + " " + line
	}
	select {
	case l.lines <- line:
	default:
	}
}

// close writes what is waiting. Later lines are dropped.
func (l *logger) close() {
	go func() { l.lines <- "" }()
	await(l.done, exitPatience)
}

func await(done <-chan struct{}, patience time.Duration) {
	select {
	case <-done:
	case <-time.After(patience):
	}
}
