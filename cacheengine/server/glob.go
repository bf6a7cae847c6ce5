package server

import "bytes"

// matchGlob reports whether name matches a Redis pattern, with its *, ?, [set]
// and backslash. path.Match will not do: it treats "/" specially and reads
// bytes as UTF-8.
//
// After a mismatch only the latest star takes another byte, which is enough and
// keeps the cost within the product of the two lengths.
func matchGlob(pattern, name []byte) bool {
	p, n := 0, 0
	afterStar, starEnd := -1, 0
	for n < len(name) {
		if p < len(pattern) && pattern[p] == '*' {
			if p++; p == len(pattern) {
				return true
			}
			n = nextCandidate(pattern[p], name, n)
			afterStar, starEnd = p, n
		} else if size, ok := matchByte(pattern[p:], name[n]); ok {
			p, n = p+size, n+1
		} else if afterStar >= 0 {
			starEnd = nextCandidate(pattern[afterStar], name, starEnd+1)
			p, n = afterStar, starEnd
		} else {
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// nextCandidate returns where, from n on, the element that starts with first might match.
func nextCandidate(first byte, name []byte, n int) int {
	if first == '*' || first == '?' || first == '[' || first == '\\' {
		return n
	}
	if i := bytes.IndexByte(name[n:], first); i >= 0 {
		return n + i
	}
	return len(name)
}

// matchByte tests c against the element that opens pattern, and returns its size.
func matchByte(pattern []byte, c byte) (size int, ok bool) {
	switch {
	case len(pattern) == 0:
		return 0, false
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchSet(pattern, c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == c
	}
	return 1, pattern[0] == c
}

// matchSet lets an unclosed set run to the end of the pattern, as Redis does.
func matchSet(pattern []byte, c byte) (size int, ok bool) {
	i := 1
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for ; i < len(pattern) && pattern[i] != ']'; i++ {
		low, high := pattern[i], pattern[i]
		if low == '\\' && i+1 < len(pattern) {
			i++
			low, high = pattern[i], pattern[i]
		} else if i+2 < len(pattern) && pattern[i+1] == '-' {
			i += 2
			low, high = min(low, pattern[i]), max(low, pattern[i])
		}
		ok = ok || low <= c && c <= high
	}
	return min(i+1, len(pattern)), ok != negated
}
