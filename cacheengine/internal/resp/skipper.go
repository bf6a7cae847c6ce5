package resp

// MaxSeen is the longest argument that a Skipper shows to its caller.
const MaxSeen = 16 << 10

// Skipper passes over a request that is too large to hold, so that the client
// gets an error and keeps its connection. It shows the short arguments on the
// way, since a refused write must not leave its key's old value behind.
type Skipper struct {
	count, next int // arguments in all, and the index of the next
	payload     int // bytes still to drop of a long argument
	need        int
}

// Start begins on the request at the front of in and returns the bytes used.
// Zero means that in does not open with a whole array header.
func (s *Skipper) Start(in []byte) int {
	if IsInline(in) {
		return 0
	}
	count, used, _ := arrayHeader(in)
	*s = Skipper{count: count}
	return used
}

// Active reports whether part of the request has yet to be passed.
func (s *Skipper) Active() bool { return s.next < s.count || s.payload > 0 }

// Need returns how many bytes Skip must be shown at once in order to go on.
func (s *Skipper) Need() int { return s.need }

// Skip passes over as much of the request as in holds, calls see for each
// argument of at most MaxSeen bytes, and returns the bytes used.
func (s *Skipper) Skip(in []byte, see func(index int, arg []byte)) (int, ProtocolError) {
	pos := 0
	for {
		dropped := min(s.payload, len(in)-pos)
		pos, s.payload = pos+dropped, s.payload-dropped
		s.need = len(in) - pos + 1
		if s.payload > 0 || s.next == s.count {
			return pos, nil
		}
		size, start, err := bulkHeader(in, pos)
		if start == 0 {
			return pos, err
		}
		if size <= MaxSeen {
			if start+size > len(in) {
				s.need = start + size - pos
				return pos, nil
			}
			see(s.next, in[start:start+size])
		}
		pos, s.payload = start, size+len(crlf)
		s.next++
	}
}
