package eventloop

// Buffer is a queue of bytes paid for from the loop's memory. Its zero value is
// empty and holds nothing. Whoever fills one must Release it.
type Buffer struct {
	mem        []byte
	start, end int
}

// Len returns the number of bytes queued.
func (b *Buffer) Len() int { return b.end - b.start }

// Bytes returns the queue, which is valid until b next changes.
func (b *Buffer) Bytes() []byte { return b.mem[b.start:b.end] }

func (b *Buffer) tail() []byte { return b.mem[b.end:] }

func (b *Buffer) compact() {
	if b.start > 0 {
		b.start, b.end = 0, copy(b.mem, b.Bytes())
	}
}

// Append adds p to b, and reports whether there was memory for it.
func (c *Conn) Append(b *Buffer, p []byte) bool {
	if !c.reserve(b, len(p)) {
		return false
	}
	b.end += copy(b.tail(), p)
	return true
}

// hold is Append for bytes that cannot wait. It draws on the reserve, and
// closes the connection if even that is spent.
func (c *Conn) hold(b *Buffer, p []byte) {
	if c.Append(b, p) {
		return
	}
	size := roundToPage(b.end + len(p))
	if size-len(b.mem) > c.loop.pool.vacant() || !c.resize(b, size) || !c.Append(b, p) {
		c.shed()
	}
}

// Release empties b and gives its memory back.
func (c *Conn) Release(b *Buffer) {
	if b.mem != nil {
		c.held -= len(b.mem)
		c.loop.pool.release(b.mem)
		*b = Buffer{}
		c.loop.sweepWithin(idleSweep)
	}
}

func (c *Conn) consume(b *Buffer, n int) {
	if b.start += n; b.Len() == 0 {
		c.Release(b)
	}
}

// reserve makes room for n more bytes at the tail of b. If it cannot, the
// contents stay where they are.
func (c *Conn) reserve(b *Buffer, n int) bool {
	if n <= len(b.tail()) {
		return true
	}
	if b.Len()+n <= len(b.mem) {
		b.compact()
		return true
	}
	// Doubling keeps a buffer that is filled piecemeal from being remapped
	// for every page, but is a luxury when memory is short.
	size := roundToPage(b.Len() + n)
	if ample := min(2*len(b.mem), size+maxSlack); ample > size && c.loop.pool.unused() > roomyAbove+ample-len(b.mem) {
		size = ample
	}
	if !c.affords(size-len(b.mem)) || !c.resize(b, size) {
		return false
	}
	b.compact()
	return true
}

// shrink gives back what b holds far beyond the n bytes it will need.
func (c *Conn) shrink(b *Buffer, n int) {
	if size := roundToPage(max(n, b.Len()) + readSize); len(b.mem) > size+2*maxSlack {
		b.compact()
		c.resize(b, size)
	}
}

func (c *Conn) resize(b *Buffer, size int) bool {
	most := size
	switch unused := c.loop.pool.unused(); {
	case b == &c.out && c.grown: // a reply of unknown length, whose excess send gives back
		most = max(size, len(b.mem)+unused-reserveSize)
	case unused > roomyAbove+size+maxSlack:
		most += maxSlack
	}
	mem := c.loop.pool.resize(b.mem, size, most)
	if mem == nil {
		return false
	}
	if c.held == 0 {
		c.progressed()
	}
	c.held += len(mem) - len(b.mem)
	b.mem = mem
	return true
}

// affords reports whether c may take n more bytes. Large holders leave a
// reserve for ordinary traffic; one that is nearly alone may borrow all that is
// vacant, but for what remains of its own read.
func (c *Conn) affords(n int) bool {
	p := &c.loop.pool
	if c.held+n <= largeHolder {
		return n <= p.unused()
	}
	return n+reserveSize <= p.unused() || p.mapped-c.held <= reserveSize && n+readSize <= p.vacant()
}

// Charge accounts for n bytes that the session keeps outside Buffers, and
// reports whether they are allowed. A negative n gives them back, and so does
// closing the connection.
func (c *Conn) Charge(n int) bool {
	l := c.loop
	if n > 0 && (c.charged+n > maxChargeEach || l.charges+n > MaxCharges) {
		return false
	}
	c.charged += n
	if l.charges += n; l.charges > l.peakCharges {
		l.keep(l.charges - l.peakCharges)
		l.peakCharges = l.charges
	}
	return true
}

// keep takes n bytes from the pool for good, and dooms a buffer that had borrowed them.
func (l *Loop) keep(n int) {
	l.pool.kept += n
	if l.pool.trim(0); l.pool.vacant() >= 0 {
		return
	}
	if c := l.largestHolder(func(*Conn) bool { return true }); c != nil {
		c.shed()
	}
}
