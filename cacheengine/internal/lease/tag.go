package lease

import (
	"encoding/binary"
	"hash/maphash"

	"headroom/cacheengine/internal/keyspace"
)

// A tag's record holds the stamp at which it was made. Invalidating the tag deletes the record, and
// a value is good only while each of its tags has a record no younger than itself. So there is no
// index from tags to keys to grow or to clean, and invalidation takes constant time. The record
// expires with the last value that carries the tag.

const (
	// MaxTags is the most tags that a caller may put on one value.
	MaxTags = 256

	tagDatabase = keyspace.Databases
)

// Tag is the hash of a tag's name. Should two names share one, they invalidate each other's values
// too, which costs a miss and is never wrong.
type Tag [8]byte

var tagSeed = maphash.MakeSeed()

// TagOf hashes a tag's name.
func TagOf(name string) (tag Tag) {
	binary.LittleEndian.PutUint64(tag[:], maphash.String(tagSeed, name))
	return tag
}

// TagOfBytes is TagOf for a name that is not to be copied.
func TagOfBytes(name []byte) (tag Tag) {
	binary.LittleEndian.PutUint64(tag[:], maphash.Bytes(tagSeed, name))
	return tag
}

// recent remembers invalidations for the loads in flight, whose tags are unknown until they end.
// Each tag has two slots, which other tags share. An invalidation stamps both, so the earlier of
// the two is never before the tag's last invalidation, and is rarely after it.
type recent [recentSlots]Stamp

const (
	recentSlots = 4096
	recentBytes = recentSlots * 8
)

func (r *recent) slots(tag Tag) (a, b *Stamp) {
	return &r[binary.LittleEndian.Uint32(tag[:4])%recentSlots], &r[binary.LittleEndian.Uint32(tag[4:])%recentSlots]
}

// Invalidate drops every value that carries the tag, and voids the loads in flight that will.
// It reports whether the tag had a record.
func (t *Table) Invalidate(tx *keyspace.Tx, tag Tag) bool {
	now := t.next()
	a, b := t.recent.slots(tag)
	*a, *b = now, now
	if _, ok := t.pinned[tag]; ok {
		t.pinned[tag] = now
	}
	return tx.Delete(tagDatabase, tag[:])
}

// Pin keeps a new tag out of eviction's reach, for one that a whole namespace depends on.
func (t *Table) Pin(tag Tag) { t.pinned[tag] = t.next() }

// Unpin forgets a pinned tag, and so drops its values.
func (t *Table) Unpin(tag Tag) { delete(t.pinned, tag) }

// made returns since when the tag has stood, if it is remembered, and marks it as used.
func (t *Table) made(tx *keyspace.Tx, tag Tag) (Stamp, bool) {
	if made, ok := t.pinned[tag]; ok {
		return made, true
	}
	e, ok := tx.Inspect(tagDatabase, tag[:])
	if !ok {
		return 0, false
	}
	e.Touch()
	var buf [8]byte
	return Stamp(binary.LittleEndian.Uint64(e.AppendValue(buf[:0]))), true
}

func (t *Table) invalidatedAfter(tx *keyspace.Tx, tag Tag, since Stamp) bool {
	if a, b := t.recent.slots(tag); min(*a, *b) <= since {
		return false
	}
	made, ok := t.made(tx, tag)
	return !ok || made > since
}

// keep makes sure that the tag has a record, until the given time at least.
func (t *Table) keep(tx *keyspace.Tx, tag Tag, now Stamp, until int64) error {
	if _, ok := t.pinned[tag]; ok {
		return nil
	}
	var buf [8]byte
	made := binary.LittleEndian.AppendUint64(buf[:0], uint64(now))
	if e, ok := tx.Inspect(tagDatabase, tag[:]); ok {
		made, until = e.AppendValue(buf[:0]), max(until, e.Deadline())
	}
	return tx.Set(tagDatabase, tag[:], made, until)
}

// Admits implements keyspace.Guard: the record has a value, and none of its tags was invalidated.
func (t *Table) Admits(tx *keyspace.Tx, meta []byte) bool {
	stored, tags := readTerms(meta).stored, meta[termsSize:]
	if stored == 0 || len(tags) > 0 && (stored < t.floor || tx.Withholding()) {
		return false
	}
	for ; len(tags) > 0; tags = tags[len(Tag{}):] {
		if made, ok := t.made(tx, Tag(tags)); !ok || made > stored {
			return false
		}
	}
	return true
}

// Flushed implements keyspace.Guard.
func (t *Table) Flushed() { t.Forget() }
