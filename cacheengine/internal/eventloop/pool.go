package eventloop

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Released mappings are kept for reuse until the next sweep, but never take the
// pool much past what was in use at once. Faulting in fresh pages would otherwise
// be most of the cost of a large value.
const (
	maxSpares  = 16
	spareSlack = 128 << 10
)

var pageSize = os.Getpagesize()

// pool accounts for all memory held on behalf of clients. Buffers are mapped
// one by one, outside the Go heap, so that they leave no garbage behind and
// what is counted is what can be resident.
type pool struct {
	mapped int // in Buffers
	// kept is for connections and charges, each at its peak: their memory is
	// reused, and does not go back to the kernel.
	kept int

	spares     [][]byte
	spareBytes int
	busiest    int // the most mapped since the spares were dropped
}

// unused is what buffers may still take between them.
func (p *pool) unused() int { return bufferSize + max(loan-p.kept, 0) - p.mapped }

// vacant adds what is set aside for connections and charges that do not exist.
func (p *pool) vacant() int { return poolSize - p.mapped - p.kept }

func roundToPage(n int) int { return (n + pageSize - 1) &^ (pageSize - 1) }

// resize returns a mapping of size bytes, or a spare of no more than most, which
// starts with old's contents. It returns nil if the kernel refuses. The caller has
// checked the budget.
func (p *pool) resize(old []byte, size, most int) []byte {
	if size > len(old) {
		if spare := p.takeSpare(size, size, most); spare != nil {
			p.mapped += len(spare)
			if copy(spare, old); old != nil {
				p.release(old)
			}
			return spare
		}
	}
	mem := old
	if mem == nil {
		mem = p.takeSpare(size, 0, 2*size)
	}
	p.busiest = max(p.busiest, p.mapped+size-len(old))
	p.trim(size - len(old))
	var err error
	switch {
	case mem == nil:
		mem, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	case len(mem) != size:
		var moved []byte
		if moved, err = unix.Mremap(mem, size, unix.MREMAP_MAYMOVE); err != nil && old == nil {
			unmap(mem)
		}
		mem = moved
	}
	if err != nil {
		return nil
	}
	p.mapped += size - len(old)
	return mem
}

// takeSpare removes the spare that is nearest in size, of those from least to most.
func (p *pool) takeSpare(size, least, most int) []byte {
	distance := func(s []byte) int { return max(len(s)-size, size-len(s)) }
	best := -1
	for i, s := range p.spares {
		if least <= len(s) && len(s) <= most && (best < 0 || distance(s) < distance(p.spares[best])) {
			best = i
		}
	}
	if best < 0 {
		return nil
	}
	return p.removeSpare(best)
}

func (p *pool) removeSpare(i int) []byte {
	mem := p.spares[i]
	p.spares = slices.Delete(p.spares, i, i+1)
	p.spareBytes -= len(mem)
	return mem
}

// trim unmaps spares until they and n more bytes fit in the budget.
func (p *pool) trim(n int) {
	for len(p.spares) > 0 && p.spareBytes+n > min(p.unused(), p.busiest+spareSlack-p.mapped) {
		unmap(p.removeSpare(0))
	}
}

func (p *pool) dropSpares() {
	p.trim(Memory)
	p.busiest = p.mapped
}

func (p *pool) release(mem []byte) {
	if len(p.spares) == maxSpares {
		unmap(p.removeSpare(0))
	}
	p.mapped -= len(mem)
	p.spares, p.spareBytes = append(p.spares, mem), p.spareBytes+len(mem)
	p.trim(0)
}

// unmap fails only for memory that was never mapped.
func unmap(mem []byte) { _ = unix.Munmap(mem) }
