package store

// indexBytesPerKey is a key's mean share of the index.
const indexBytesPerKey = 9

// Footprint returns what the entry adds to UsedBytes.
func (e Entry) Footprint() int64 {
	rec := e.record()
	size := len(rec) + indexBytesPerKey
	if start, length := rec.value(); length > len(start) {
		var l layout
		l.planPieces(length, len(start))
		for i, n := range l.pieces {
			size += int(n) * pieceClass(i).Size()
		}
	}
	return int64(size)
}
