package eventloop

import "golang.org/x/sys/unix"

// serveTogether reads from several ready connections before it serves any, so
// that the memory stalls of their requests can overlap, as those of one pipeline
// do. It returns the events that it has left alone.
func (l *Loop) serveTogether(events []unix.EpollEvent) []unix.EpollEvent {
	const leastRead = readSize / 2
	conns, inputs, space := l.gathered[:0], l.inputs[:0], l.requests
	for ; len(events) > 0 && len(space) >= leastRead && len(conns) < maxTogether; events = events[1:] {
		c := l.conn(int(events[0].Fd))
		if c == nil || c.held > 0 || c.events != unix.EPOLLIN {
			break
		}
		n := c.read(space, 0)
		conns, inputs, space = append(conns, c), append(inputs, space[:n]), space[n:]
	}
	if len(conns) > 1 {
		conns[0].session.Preview(inputs)
	}
	// Nobody may read again until all the inputs are out of the shared buffer.
	unfinished := conns[:0]
	for i, c := range conns {
		if !c.doomed && c.answer(inputs[i], fromRead) {
			unfinished = append(unfinished, c)
		}
	}
	for _, c := range unfinished {
		if !c.doomed {
			l.serve(c)
		}
	}
	l.reap()
	return events
}
