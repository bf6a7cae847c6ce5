package slab

// Role says what the slots of a class hold. Roles never share a page, so the
// owner can tell from a slot's address what points to it.
type Role uint8

// The roles.
const (
	Unused  Role = iota
	Record       // a header, a key and the start of a value
	Piece        // more of a long value
	Bucket       // an index bucket that overflows another
	Segment      // a page of index buckets
)

// Class is a slot size and a role.
type Class uint8

// BucketSize is the size of an index bucket: one cache line.
const BucketSize = 64

// FineLimit is the size up to which record classes are at most 32 bytes apart.
const FineLimit = 640

// The classes that hold no records. Pieces are numbered from the largest down.
const (
	BucketClass Class = 1 + iota
	SegmentClass
	FirstPieceClass
	PieceClasses = 4
)

type classInfo struct {
	size, slots uint16
	role        Role
}

var classes, recordClasses = buildClasses()

// buildClasses spaces record sizes closely where a few bytes are a large share,
// then widens each to the largest size that fits as many slots in a page.
func buildClasses() (table [256]classInfo, bySize [PageSize/align + 1]Class) {
	n := 0
	add := func(size int, role Role) {
		n++
		table[n] = classInfo{uint16(size), uint16(PageSize / size), role}
	}
	add(BucketSize, Bucket)
	add(PageSize, Segment)
	for _, size := range [PieceClasses]int{PageSize, 4096, 1024, 512} {
		add(size, Piece)
	}
	for covered, size := 0, 16; covered < PageSize; size = nextSize(covered) {
		size = PageSize / (PageSize / min(size, PageSize)) &^ (align - 1)
		add(size, Record)
		for i := covered/align + 1; i <= size/align; i++ {
			bySize[i] = Class(n)
		}
		covered = size
	}
	return table, bySize
}

func nextSize(size int) int {
	switch {
	case size < 160:
		return size + 4
	case size < 320:
		return size + 8
	case size < FineLimit:
		return size + 16
	default:
		return size + size/2
	}
}

// RecordClass returns the smallest record class of at least size bytes, which
// must be between 1 and PageSize.
func RecordClass(size int) Class { return recordClasses[(size+align-1)/align] }

// Size returns the bytes in one slot.
func (c Class) Size() int { return int(classes[c].size) }

// Role returns what the class holds.
func (c Class) Role() Role { return classes[c].role }
