package keyspace

import (
	"headroom/cacheengine/internal/linear"
	"headroom/cacheengine/internal/store"
)

// hashWriter makes one command's changes to a hash. A small hash is edited in a
// buffer and stored by close. A spread one has its own record pinned meanwhile,
// so that making room for a part cannot evict the hash halfway through.
type hashWriter struct {
	hash
	tx       *Tx
	space    store.Space
	key      []byte
	deadline int64
	failed   bool // the store had no room
}

func (w *hashWriter) open(e store.Entry, found bool) {
	if !found {
		w.shape, w.tx.buffers[0] = 1, w.tx.buffers[0][:0]
		return
	}
	w.hash, w.deadline = hashOf(e), e.Deadline()
	if w.spread() {
		w.tx.store.Pin(e)
	} else {
		w.tx.readFields(e, w.hash, 0)
	}
}

func (w *hashWriter) close() error {
	if head, pinned := w.tx.store.Unpin(); pinned {
		meta := w.meta()
		head.SetMeta(meta[:])
	} else if w.count > 0 && !w.failed {
		w.writeHead(w.tx.buffers[0])
	}
	if w.count == 0 || w.failed {
		w.tx.Delete(int(w.space), w.key)
	}
	if w.failed {
		return ErrTooLarge
	}
	w.tx.wrote(int(w.space), w.key)
	return nil
}

func (w *hashWriter) set(field, value []byte) bool {
	if len(value) >= apartBytes && !w.spread() { // only a spread hash is reclaimed
		if w.spreadOut(); w.failed {
			return false
		}
	}
	added := w.edit(field, func(f fields) (fields, bool) {
		var id [idBytes]byte
		old, from, to, found := f.find(field)
		w.forget(old)
		return f.set(from, to, field, w.keep(value, &id)), !found
	})
	if added {
		w.count++
	}
	if !w.spread() && w.bytes > smallHashBytes && w.count > 1 {
		w.spreadOut()
	}
	// A few at a time: one long value must not cause a run of splits.
	for range 2 * smallHashBytes / partBytes {
		if !w.spread() || w.failed || w.bytes <= int64(w.shape)*partBytes || w.count <= uint32(w.shape) {
			break
		}
		w.split()
	}
	return added
}

func (w *hashWriter) remove(field []byte) bool {
	removed := w.edit(field, func(f fields) (fields, bool) {
		old, from, to, found := f.find(field)
		w.forget(old)
		return append(f[:from], f[to:]...), found
	})
	if !removed {
		return false
	}
	w.count--
	for range 2 {
		if w.shape > 1 && (w.bytes < int64(w.shape)*partBytes/4 || w.count < uint32(w.shape)/2) {
			w.merge()
		}
	}
	return true
}

// edit applies a change to the fields that share a part with the given one.
func (w *hashWriter) edit(field []byte, change func(fields) (fields, bool)) bool {
	f, part := fields(w.tx.buffers[0]), w.tx.partOf(w.hash, field)
	if w.spread() {
		f = w.tx.appendPart(f[:0], w.id, part)
	}
	before := len(f)
	f, result := change(f)
	w.tx.buffers[0] = f
	w.bytes += int64(len(f) - before)
	if w.spread() {
		w.writePart(part, f)
	}
	return result
}

// spreadOut moves a small hash's fields to its first part.
func (w *hashWriter) spreadOut() {
	w.id = w.tx.newHashID()
	if head := w.writeHead(nil); !w.failed {
		w.tx.store.Pin(head)
		w.writePart(0, w.tx.buffers[0])
	}
}

func (w *hashWriter) split() {
	added := uint32(w.shape)
	parent := linear.Parent(added)
	w.shape++
	rest := fields(w.tx.appendPart(w.tx.buffers[0][:0], w.id, parent))
	stay, move := rest[:0], fields(w.tx.buffers[1][:0])
	for len(rest) > 0 {
		field, _, after := rest.cut()
		pair := rest[:len(rest)-len(after)]
		if w.tx.partOf(w.hash, field) == parent {
			stay = append(stay, pair...)
		} else {
			move = append(move, pair...)
		}
		rest = after
	}
	w.tx.buffers = [2][]byte{stay, move}
	if len(move) > 0 {
		w.writePart(parent, stay)
		w.writePart(added, move)
	}
}

func (w *hashWriter) merge() {
	w.shape--
	last := uint32(w.shape)
	f := w.tx.appendPart(w.tx.buffers[0][:0], w.id, last)
	if len(f) == 0 {
		return
	}
	w.tx.buffers[0] = w.tx.appendPart(f, w.id, linear.Parent(last))
	w.tx.deletePart(w.id, last)
	w.writePart(linear.Parent(last), w.tx.buffers[0])
}

func (w *hashWriter) writePart(part uint32, f fields) {
	if len(f) == 0 {
		w.tx.deletePart(w.id, part)
		return
	}
	key := partKey(w.id, part)
	if _, ok := w.tx.store.Put(store.Parts, key[:], &store.Record{Value: f}); !ok {
		w.failed = true
		w.tx.deleteApart(f)
	}
}

func (w *hashWriter) writeHead(f fields) store.Entry {
	meta := w.meta()
	head, ok := w.tx.store.Put(w.space, w.key, &store.Record{Kind: uint8(Hash), Meta: meta[:], Value: f, Deadline: w.deadline})
	if !ok {
		w.failed = true
	}
	return head
}
