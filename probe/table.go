package probe

import (
	"bytes"
	"strconv"
)

// table is the text of a file whose lines start with a name and end with a
// number: vmstat, a cgroup's memory.stat, ZFS's arcstats.
type table []byte

// lookup returns the number on the line that starts with name.
func (t table) lookup(name string) (uint64, bool) {
	for line := range bytes.Lines(t) {
		if len(line) > len(name) && line[len(name)] == ' ' && string(line[:len(name)]) == name {
			line = bytes.TrimSpace(line)
			n, err := strconv.ParseUint(string(line[bytes.LastIndexByte(line, ' ')+1:]), 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}

// first returns the number of the first name that is there, or zero.
func (t table) first(names ...string) uint64 {
	for _, name := range names {
		if n, ok := t.lookup(name); ok {
			return n
		}
	}
	return 0
}
