package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

const (
	// A burst every loadPause makes about 200 requests a second.
	loadPause   = 50 * time.Millisecond
	burstLength = 10
	// The keys hold several times the cache. Half of all requests go to the hot
	// ones, so that reads closely follow overwrites and deadlines.
	keyCount, hotKeys = 4000, 24
	// rounding covers deadlines that are kept in whole milliseconds.
	rounding = 5 * time.Millisecond
)

// entry is the only thing that a key may hold, since the load is its one writer.
type entry struct {
	key           string
	version, size int
	// deadline is the latest that it can expire, or zero.
	deadline time.Duration
	deleted  bool
}

// value repeats the key and the version, so that no part of it fits another.
func (e entry) value() string {
	unit := fmt.Sprintf("%s#%d;", e.key, e.version)
	return strings.Repeat(unit, 1+e.size/len(unit))
}

// judge returns the checks that a read puts to the test, each with its outcome.
func (e entry) judge(got string, asked time.Duration) map[check]error {
	outcomes := map[check]error{}
	if got != "" {
		outcomes[valueCheck] = nil
	}
	if e.version > 1 {
		outcomes[replacedCheck] = nil
	}
	expired := e.deadline != 0 && asked > e.deadline+rounding
	if expired {
		outcomes[deadlineCheck] = nil
	}
	var version int
	_, _ = fmt.Sscanf(got, e.key+"#%d;", &version) // zero is no version
	switch {
	case got == "":
	case version > 0 && version < e.version:
		outcomes[replacedCheck] = fmt.Errorf("%s gave version %d after version %d", e.key, version, e.version)
	case e.deleted || got != e.value():
		outcomes[valueCheck] = fmt.Errorf("%s gave %d bytes that it never held: %.60q", e.key, len(got), got)
	case expired:
		outcomes[deadlineCheck] = fmt.Errorf("%s was served %s late", e.key, asked-e.deadline)
	}
	return outcomes
}

// load reads and writes strings and hashes, over both sockets by turns.
type load struct {
	s       *site
	random  *rand.Rand
	clients [2]client
	entries [keyCount]entry
}

func newLoad(s *site) *load {
	l := &load{s: s, random: rand.New(rand.NewPCG(s.random.Uint64(), 0))}
	l.clients = [2]client{{network: "unix", address: s.Path("run/cache.sock")}, {network: "tcp", address: s.cacheAddress}}
	for i := range l.entries {
		l.entries[i] = entry{key: "key" + strconv.Itoa(i), deleted: true}
	}
	return l
}

func (l *load) burst() {
	for range burstLength {
		i := l.random.IntN([]int{keyCount, hotKeys}[l.random.IntN(2)])
		c, e, hash := &l.clients[l.random.IntN(2)], &l.entries[i], i%4 == 0
		if l.random.IntN(5) < 2 {
			l.write(c, e, hash)
			continue
		}
		words := []string{"GET", e.key}
		if hash {
			words = []string{"HGET", e.key, "field"}
		}
		asked := now()
		got, err := c.do(words...)
		if err != nil {
			l.failed(err)
			return
		}
		for check, outcome := range e.judge(got, asked) {
			l.s.verify(check, outcome)
		}
	}
}

// write repeats its request until that is acknowledged, so that what the key
// holds is never in doubt.
func (l *load) write(c *client, e *entry, hash bool) {
	*e = entry{key: e.key, version: e.version + 1, size: l.random.IntN(16 << l.random.IntN(14))}
	var life time.Duration
	words := []string{"SET", e.key, e.value()}
	switch choice := l.random.IntN(10); {
	case choice == 0:
		words, e.deleted = []string{"DEL", e.key}, true
	case hash:
		words = []string{"HSET", e.key, "field", e.value()}
	case choice < 5:
		life = time.Duration(1+l.random.IntN(1000)) * time.Millisecond
		words = append(words, "PX", strconv.FormatInt(life.Milliseconds(), 10))
	}
	if err := eventually(func() error { return errorOf(c.do(words...)) }); err != nil {
		l.failed(err)
	}
	if life != 0 {
		e.deadline = now() + life
	}
}

// failed is a violation unless the agent is one that gets restarted.
func (l *load) failed(err error) {
	if l.s.lasting {
		l.s.verify(answerCheck, fmt.Errorf("the cache failed a connected client: %w", err))
	}
}
