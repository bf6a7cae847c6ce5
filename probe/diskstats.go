package probe

import (
	"bytes"
	"strconv"
)

// DiskReads counts the read requests that reached block devices. Their mean
// size tells a file being streamed from one being read at random.
type DiskReads struct {
	Requests, Bytes uint64
}

func (p *Prober) readDiskReads() (DiskReads, error) {
	text, err := p.readHeld("proc/diskstats")
	return parseDiskReads(text), absentIfMissing(err)
}

// parseDiskReads sums every device that is not memory or a file. A disk and its
// partitions are both counted, which leaves the mean as it is.
func parseDiskReads(text []byte) (sum DiskReads) {
	const name, requests, sectors, sectorSize = 2, 3, 5, 512
	for line := range bytes.Lines(text) {
		var fields [sectors + 1][]byte
		n := 0
		for field := range bytes.FieldsSeq(line) {
			fields[n] = field
			if n++; n == len(fields) {
				break
			}
		}
		switch string(bytes.TrimRight(fields[name], "0123456789")) {
		case "loop", "ram", "zram":
			continue
		}
		count, err1 := strconv.ParseUint(string(fields[requests]), 10, 64)
		size, err2 := strconv.ParseUint(string(fields[sectors]), 10, 64)
		if err1 == nil && err2 == nil {
			sum.Requests += count
			sum.Bytes += size * sectorSize
		}
	}
	return sum
}
