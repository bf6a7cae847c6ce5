package eventloop

import "sync"

// mailbox carries calls from other goroutines to the loop's.
type mailbox struct {
	mu     sync.Mutex
	calls  []call
	closed bool
}

type call struct {
	f   func()
	ran chan bool
}

// post queues f, rings the loop, and reports whether f ran. It rings under the
// lock so that the loop cannot close its descriptors meanwhile.
func (m *mailbox) post(f func(), ring func()) bool {
	ran := make(chan bool, 1)
	m.mu.Lock()
	if m.closed {
		close(ran)
	} else {
		m.calls = append(m.calls, call{f, ran})
		ring()
	}
	m.mu.Unlock()
	return <-ran
}

// run makes the queued calls. A call leaves the queue only once it has
// returned, so that close answers the caller of one that panics.
func (m *mailbox) run() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for ; len(m.calls) > 0; m.calls = m.calls[1:] {
		m.calls[0].f()
		m.calls[0].ran <- true
	}
}

func (m *mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.calls {
		close(c.ran)
	}
	m.calls, m.closed = nil, true
}
