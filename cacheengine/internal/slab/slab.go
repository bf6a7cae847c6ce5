// Package slab divides mapped memory into pages, and pages into equal slots.
//
// Every class is kept dense: all its pages are full but one, and freeing a slot
// moves the class's last slot into the hole. So there is no fragmentation, and a
// page that empties can serve any class or go back to the kernel. The package
// does not know what slots hold, so the caller repairs what pointed to a moved one.
package slab

import (
	"errors"
	"iter"

	"headroom/cacheengine/internal/mem"
)

const (
	// PageSize is the unit in which memory is counted, reused and returned.
	PageSize = 16 << 10
	// PageOverhead is the size of the heap's own note on each page.
	PageOverhead = 8
	// MaxPages is as many pages as a Ref can address, less page 0.
	MaxPages = 1<<32/(PageSize/align) - 1

	align = 4
)

// Ref is the address of a slot. The zero Ref is no slot.
type Ref uint32

// Page is the number of a page. Page 0 is never used.
type Page uint32

// Offset returns the slot's position in the heap's memory.
func (r Ref) Offset() int { return int(r) * align }

// Page returns the page that holds the slot.
func (r Ref) Page() Page { return Page(r / (PageSize / align)) }

// Slot returns the address of a page's i-th slot, given their size.
func (p Page) Slot(i, size int) Ref { return Ref(p)*(PageSize/align) + Ref(i*size/align) }

type pageInfo struct {
	class Class
	count uint16 // slots in use, which are always the first ones
	next  Page   // link in the spare or the released list, or the owner's Link
}

// Heap is a fixed number of pages. It is not safe for concurrent use.
type Heap struct {
	Memory mem.Region

	notes   mem.Region
	pages   []pageInfo
	partial [256]Page // each class's one page with room, if any

	spareList    Page // unused and resident
	releasedList Page // unused and given back
	highest      Page // pages above it have never been touched
	used, spare  int
	slotBytes    int64
}

// New reserves a heap of the given number of pages, at most MaxPages.
func New(pages int) (*Heap, error) {
	memory, err := mem.Map((pages + 1) * PageSize)
	if err != nil {
		return nil, err
	}
	notes, err := mem.Map((pages + 1) * PageOverhead)
	if err != nil {
		return nil, errors.Join(err, memory.Unmap())
	}
	return &Heap{Memory: memory, notes: notes, pages: mem.View[pageInfo](notes)}, nil
}

// Close unmaps the heap.
func (h *Heap) Close() error {
	err := errors.Join(h.Memory.Unmap(), h.notes.Unmap())
	*h = Heap{}
	return err
}

// UsedPages returns how many pages hold a slot.
func (h *Heap) UsedPages() int { return h.used }

// SparePages returns how many pages are resident and empty.
func (h *Heap) SparePages() int { return h.spare }

// SlotBytes returns the total size of the slots in use.
func (h *Heap) SlotBytes() int64 { return h.slotBytes }

// Class returns the class of a page in use.
func (h *Heap) Class(p Page) Class { return h.pages[p].class }

// Count returns how many of a page's slots are in use.
func (h *Heap) Count(p Page) int { return int(h.pages[p].count) }

// After returns the next page that has ever been used, going round. There must be one.
func (h *Heap) After(p Page) Page { return p%h.highest + 1 }

// Pages yields the pages that are in use for a role.
func (h *Heap) Pages(role Role) iter.Seq[Page] {
	return func(yield func(Page) bool) {
		for p := Page(1); p <= h.highest; p++ {
			if h.Class(p).Role() == role && !yield(p) {
				return
			}
		}
	}
}

// Link returns what the owner has noted for a page in use, or zero.
func (h *Heap) Link(p Page) Ref { return Ref(h.pages[p].next) }

// SetLink notes an address for a page in use.
func (h *Heap) SetLink(p Page, r Ref) { h.pages[p].next = Page(r) }

// Holds reports whether r, once a slot, is now a slot in use with the given role.
func (h *Heap) Holds(r Ref, role Role) bool {
	page := h.pages[r.Page()]
	at, size := uint32(r.Offset()%PageSize), uint32(page.class.Size())
	return page.class.Role() == role && at%size == 0 && at < uint32(page.count)*size
}

// Bytes returns a slot's memory.
func (h *Heap) Bytes(r Ref) []byte {
	start := r.Offset()
	end := start + h.Class(r.Page()).Size()
	return h.Memory[start:end:end]
}

// PagesFor returns how many more pages it takes to allocate n slots of a class.
func (h *Heap) PagesFor(c Class, n int) int {
	slots := int(classes[c].slots)
	if p := h.partial[c]; p != 0 {
		n -= slots - h.Count(p)
	}
	if n <= 0 {
		return 0
	}
	return (n + slots - 1) / slots
}

// Alloc returns a slot with arbitrary contents, and moves no other. The caller
// keeps within the heap's size.
func (h *Heap) Alloc(c Class) Ref {
	p := h.partial[c]
	if p == 0 {
		p = h.takePage()
		h.pages[p] = pageInfo{class: c}
		h.partial[c] = p
	}
	page := &h.pages[p]
	r := p.Slot(int(page.count), c.Size())
	if page.count++; page.count == classes[c].slots {
		h.partial[c] = 0
	}
	h.slotBytes += int64(c.Size())
	return r
}

// Free gives up slot r and returns the address that has become vacant. If that
// is not r, its contents have moved to r.
func (h *Heap) Free(r Ref) (vacated Ref) {
	c := h.Class(r.Page())
	p := h.partial[c]
	if p == 0 {
		p = r.Page()
		h.partial[c] = p
	}
	page := &h.pages[p]
	page.count--
	vacated = p.Slot(int(page.count), c.Size())
	if vacated != r {
		copy(h.Bytes(r), h.Bytes(vacated))
	}
	if page.count == 0 {
		h.partial[c] = 0
		h.retire(p)
	}
	h.slotBytes -= int64(c.Size())
	return vacated
}

// FreeAll gives up every slot. The pages stay resident until Release.
func (h *Heap) FreeAll() {
	for p := h.highest; p > 0; p-- {
		if h.pages[p].count > 0 {
			h.retire(p)
		}
	}
	h.partial, h.slotBytes = [256]Page{}, 0
}

// Reset empties the heap and returns all its memory, trusting none of its state.
func (h *Heap) Reset() {
	h.Memory.Release(0, len(h.Memory))
	*h = Heap{Memory: h.Memory, notes: h.notes, pages: h.pages}
}

// Release returns up to n spare pages to the kernel, neighbours in one call.
func (h *Heap) Release(n int) {
	for n > 0 && h.spareList != 0 {
		first := h.spareList
		end := first
		for ; n > 0 && h.spareList == end; end, n = end+1, n-1 {
			h.spareList, h.pages[end].next = h.pages[end].next, h.releasedList
			h.releasedList = end
			h.spare--
		}
		h.Memory.Release(int(first)*PageSize, int(end)*PageSize)
	}
}

func (h *Heap) retire(p Page) {
	h.pages[p] = pageInfo{next: h.spareList}
	h.spareList = p
	h.used--
	h.spare++
}

// takePage prefers a resident page, so that the resident count grows only when
// the used count does.
func (h *Heap) takePage() (p Page) {
	h.used++
	switch {
	case h.spareList != 0:
		p, h.spareList = h.spareList, h.pages[h.spareList].next
		h.spare--
	case h.releasedList != 0:
		p, h.releasedList = h.releasedList, h.pages[h.releasedList].next
	default:
		h.highest++
		p = h.highest
	}
	return p
}
