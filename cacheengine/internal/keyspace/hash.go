package keyspace

import (
	"encoding/binary"
	"hash/maphash"

	"headroom/cacheengine/internal/linear"
	"headroom/cacheengine/internal/store"
)

// A small hash keeps its fields in its own record's value. A larger one is
// spread by linear hashing over records in the store's Parts space, so a write
// costs the same at any size. Parts are never evicted alone: they go once their
// hash has, so a hash is whole or absent.
type hash struct {
	id    uint64 // names its parts; 0 while it has none
	shape linear.Shape
	count uint32 // fields
	bytes int64  // their encoded size
}

const (
	smallHashBytes = 4096
	partBytes      = 512 // the mean size at which a part is split
	partOverhead   = 48  // a part's header, key, index slot and padding
	hashMetaSize   = 24

	// A hash is evicted when a write would take it past half of the limit, or
	// past a quarter if other entries would have to make way.
	hashShare, contendedHashShare = 2, 4

	// Past this many removed hashes, whose list is on the Go heap, the parts of
	// the next go at once.
	maxOrphans = 256
)

var le = binary.LittleEndian

func hashOf(e store.Entry) hash {
	var buf [hashMetaSize]byte
	m := e.AppendMeta(buf[:0])
	return hash{le.Uint64(m), linear.Shape(le.Uint32(m[8:])), le.Uint32(m[12:]), int64(le.Uint64(m[16:]))}
}

func (h hash) meta() (m [hashMetaSize]byte) {
	le.PutUint64(m[0:], h.id)
	le.PutUint32(m[8:], uint32(h.shape))
	le.PutUint32(m[12:], h.count)
	le.PutUint64(m[16:], uint64(h.bytes))
	return m
}

func (h hash) spread() bool { return h.id != 0 }

func (h hash) size() int64 { return h.bytes + int64(h.shape)*partOverhead }

func (tx *Tx) partOf(h hash, field []byte) uint32 {
	return h.shape.Bucket(maphash.Bytes(tx.fieldSeed, field))
}

// HashLen returns the number of fields in an entry of kind Hash.
func (tx *Tx) HashLen(e Entry) int { return int(hashOf(e.stored).count) }

// HashBytes returns about how many bytes the fields of an entry of kind Hash take.
func (tx *Tx) HashBytes(e Entry) int64 { return hashOf(e.stored).size() }

// HashListing returns a size that no listing of a hash's fields and values is under.
func (tx *Tx) HashListing(e Entry) int { return int(min(hashOf(e.stored).bytes, maxValueSize)) }

// HashGet returns a field's value. The entry stays valid.
func (tx *Tx) HashGet(e Entry, field []byte) (Value, bool) {
	h := hashOf(e.stored)
	value, _, _, ok := tx.readFields(e.stored, h, tx.partOf(h, field)).find(field)
	return Value{value, tx}, ok
}

// HashScan is Scan for the fields of a hash. The entry stays valid.
func (tx *Tx) HashScan(e Entry, cursor uint64, count int, visit func(field []byte, value Value)) uint64 {
	h := hashOf(e.stored)
	for {
		for field, value := range tx.readFields(e.stored, h, h.shape.Bucket(cursor)).all {
			visit(field, Value{value, tx})
			count--
		}
		if cursor = h.shape.Next(cursor); cursor == 0 || count <= 0 {
			return cursor
		}
	}
}

// readFields copies one part, or all of a small hash, to the first buffer.
func (tx *Tx) readFields(e store.Entry, h hash, part uint32) fields {
	if h.spread() {
		tx.buffers[0] = tx.appendPart(tx.buffers[0][:0], h.id, part)
	} else {
		tx.buffers[0] = e.AppendValue(tx.buffers[0][:0])
	}
	return tx.buffers[0]
}

// HashSet stores fields and values, which alternate in pairs, and returns how many
// fields are new. A hash that has outgrown its share is evicted first, so the
// write still succeeds. If the pairs alone are too large, the hash is deleted.
func (tx *Tx) HashSet(db int, key []byte, pairs [][]byte) (added int, err error) {
	return tx.HashSetFrom(db, key, len(pairs), func(i int) []byte { return pairs[i] })
}

// HashSetFrom is HashSet for n fields and values that are not in a list. One write
// must be one call, since the hash may be evicted between two.
func (tx *Tx) HashSetFrom(db int, key []byte, n int, item func(i int) []byte) (added int, err error) {
	if err := tx.checkKey(key); err != nil {
		return 0, err
	}
	e, found := tx.Touch(db, key)
	if found && e.Kind() != Hash {
		return 0, ErrWrongKind
	}
	incoming := 0
	for i := range n {
		s := item(i)
		if incoming += len(s); i%2 == 0 && len(s) > store.MaxKeySize {
			return 0, tx.checkKey(s)
		}
	}
	if incoming > tx.MaxValueSize() {
		return 0, tx.refuse(db, key, tx.MaxValueSize())
	}
	w := hashWriter{tx: tx, space: store.Space(db), key: key}
	if found && tx.outgrown(hashOf(e.stored), int64(incoming)) {
		// What follows in its place keeps the deadline that its writer counts on.
		w.deadline = e.stored.Deadline()
		tx.store.Evict(e.stored)
		found = false
	}
	w.open(e.stored, found)
	for i := 0; i+1 < n && !w.failed; i += 2 {
		if w.set(item(i), item(i+1)) {
			added++
		}
	}
	return added, w.close()
}

func (tx *Tx) outgrown(h hash, incoming int64) bool {
	size, limit := h.size()+incoming, tx.store.Limit()
	return size > limit/hashShare || size > limit/contendedHashShare && !tx.store.HasRoom(incoming)
}

// HashDelete removes fields, and the key with the last of them. It returns how
// many were there.
func (tx *Tx) HashDelete(db int, key []byte, names [][]byte) (removed int, err error) {
	e, found := tx.Touch(db, key)
	if !found {
		return 0, nil
	}
	if e.Kind() != Hash {
		return 0, ErrWrongKind
	}
	w := hashWriter{tx: tx, space: store.Space(db), key: key}
	w.open(e.stored, true)
	for _, field := range names {
		if !w.failed && w.remove(field) {
			removed++
		}
	}
	return removed, w.close()
}

// transferSpreadHash renames a hash by handing over its parts, or copies them.
func (tx *Tx) transferSpreadHash(e store.Entry, h hash, toDB int, toKey []byte, move bool) error {
	w := hashWriter{tx: tx, space: store.Space(toDB), key: toKey, hash: h, deadline: e.Deadline()}
	switch {
	case move:
		disowned := hash{}.meta()
		e.SetMeta(disowned[:])
		tx.store.Delete(e)
	case h.bytes > int64(tx.MaxValueSize()):
		return tx.refuse(toDB, toKey, tx.MaxValueSize())
	default:
		w.id = tx.newHashID()
		tx.store.Pin(e)
		for part := range uint32(h.shape) {
			f := tx.readFields(e, h, part)
			w.copyApart(f)
			w.writePart(part, f)
		}
		tx.store.Unpin()
	}
	if !w.failed {
		w.writeHead(nil)
	}
	if w.failed {
		tx.orphans = append(tx.orphans, w.hash)
		tx.Delete(toDB, toKey)
		return ErrTooLarge
	}
	return nil
}

func (tx *Tx) newHashID() uint64 {
	tx.lastHashID++
	return tx.lastHashID
}

func partKey(id uint64, part uint32) (key [12]byte) {
	le.PutUint64(key[:], id)
	le.PutUint32(key[8:], part)
	return key
}

// appendPart appends a part's fields. An empty part is not stored.
func (tx *Tx) appendPart(dst []byte, id uint64, part uint32) []byte {
	key := partKey(id, part)
	if e, ok := tx.store.Find(store.Parts, key[:]); ok {
		return e.AppendValue(dst)
	}
	return dst
}

func (tx *Tx) deletePart(id uint64, part uint32) {
	key := partKey(id, part)
	if e, ok := tx.store.Find(store.Parts, key[:]); ok {
		tx.store.Delete(e)
	}
}

// dropping queues the parts of a removed hash, so that removing one takes no
// longer than removing a string.
func (tx *Tx) dropping(e store.Entry) {
	if Kind(e.Kind()) != Hash {
		return
	}
	if h := hashOf(e); h.spread() {
		tx.orphans = append(tx.orphans, h)
	}
}

func (tx *Tx) reclaimPart() bool {
	if len(tx.orphans) == 0 {
		return false
	}
	h := &tx.orphans[len(tx.orphans)-1]
	h.shape--
	// This can run in the middle of a write, whose scratch it must leave alone.
	tx.orphanFields = tx.appendPart(tx.orphanFields[:0], h.id, uint32(h.shape))
	tx.deleteApart(tx.orphanFields)
	tx.deletePart(h.id, uint32(h.shape))
	if h.shape == 0 {
		tx.orphans = tx.orphans[:len(tx.orphans)-1]
	}
	return true
}
