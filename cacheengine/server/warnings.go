package server

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"headroom/internal/human"
)

// WarningLife is how long a warning stands after its latest occasion.
const WarningLife = time.Hour

// Warning is a sign that an application is not getting what it expects.
// Applications tend to swallow a cache's errors, so nobody else will say.
type Warning struct {
	// Code is stable: "commands", "locks" or "panic".
	Code    string
	Message string
	Count   uint64
	Last    time.Time
}

// Warnings returns those that stand at time now. It never waits for a client.
func (s *Server) Warnings(now time.Time) []Warning { return s.warnings.list(now) }

// warnings has its own lock, since evictions happen on any goroutine.
type warnings struct {
	mu            sync.Mutex
	refusals      [causes]tally
	locks, panics tally
}

// tally counts one kind of occasion, since it was last quiet for WarningLife.
type tally struct {
	count    uint64
	last     time.Time
	examples []string
}

const maxExamples = 3

func (w *warnings) note(t *tally, example []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if now.Sub(t.last) > WarningLife {
		*t = tally{}
	}
	t.count, t.last = t.count+1, now
	if len(t.examples) < maxExamples && !slices.ContainsFunc(t.examples, func(e string) bool { return e == string(example) }) {
		t.examples = append(t.examples, string(example))
	}
}

func (w *warnings) refused(name string, why cause) { w.note(&w.refusals[why], []byte(name)) }

func (w *warnings) panicked() { w.note(&w.panics, nil) }

func (w *warnings) evicted(key []byte) {
	if word := lockWord(key); word != nil {
		w.note(&w.locks, word)
	}
}

// lockWord returns the word that makes a key look like a lock, or nil. The rest
// of a key is never shown, as it may hold a token or somebody's address.
func lockWord(key []byte) []byte {
	const lowerCase = 0x20
	for i := 0; i+len("lock") <= len(key); i++ {
		var word string
		switch key[i] | lowerCase {
		case 'l':
			word = "lock"
		case 'r':
			word = "redlock"
		case 'm':
			word = "mutex"
		case 's':
			word = "semaphore"
		default:
			continue
		}
		end := i + len(word)
		if end > len(key) || !is(key[i:end], word) {
			continue
		}
		if end < len(key) && key[end] == 's' {
			end++
		}
		if isWordBreak(key, i) && isWordBreak(key, end) {
			return key[i:end]
		}
	}
	return nil
}

// isWordBreak finds the breaks in "a:lock:b" and "jobLockId", and none in
// "block" or in the middle of a random token's letters and digits.
func isWordBreak(key []byte, at int) bool {
	if at == 0 || at == len(key) {
		return true
	}
	lower := func(c byte) bool { return 'a' <= c && c <= 'z' }
	upper := func(c byte) bool { return 'A' <= c && c <= 'Z' }
	inWord := func(c byte) bool { return lower(c) || upper(c) || '0' <= c && c <= '9' }
	before, after := key[at-1], key[at]
	return !inWord(before) || !inWord(after) || lower(before) && upper(after)
}

func (w *warnings) list(now time.Time) (list []Warning) {
	w.mu.Lock()
	defer w.mu.Unlock()
	add := func(t *tally, code, one, many, rest string) {
		if age := now.Sub(t.last); t.count > 0 && age <= WarningLife {
			message := fmt.Sprintf("%s, the last %s ago%s", human.Count(t.count, one, many), human.Duration(max(age, 0).Truncate(time.Second)), rest)
			list = append(list, Warning{code, message, t.count, t.last})
		}
	}
	for why := range w.refusals {
		t := &w.refusals[why]
		add(t, "commands", "command refused", "commands refused",
			": "+strings.Join(t.examples, ", ")+". Likely cause: "+advice[why])
	}
	add(&w.locks, "locks", "key evicted that looks like a lock", "keys evicted that look like locks",
		` (named with "`+strings.Join(w.locks.examples, `", "`)+`"). An evicted lock can have two holders; keep locks in a store that never evicts`)
	add(&w.panics, "panic", "panic emptied the cache", "panics emptied the cache", ". This is a bug; the log has the details")
	return list
}
