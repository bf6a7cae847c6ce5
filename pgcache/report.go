package pgcache

import (
	"fmt"
	"strings"
	"time"

	"headroom/internal/human"
)

// maxProblems bounds a report; the counts still cover every block.
const maxProblems = 20

// Report accounts for each block of a snapshot during and after a prewarm.
type Report struct {
	Pool    Pool          `json:"pool"`
	Began   time.Time     `json:"began"`
	Elapsed time.Duration `json:"elapsed_ns"`

	Blocks   int64 `json:"blocks"`  // in the snapshot
	Present  int64 `json:"present"` // in the pool beforehand
	Loaded   int64 `json:"loaded"`
	Gone     int64 `json:"gone"`       // dropped, truncated or rewritten since
	Locked   int64 `json:"locked"`     // at both tries
	PoolFull int64 `json:"pool_full"`  // no unused buffer was left
	NoMemory int64 `json:"no_memory"`  // the host had no room
	NotSetUp int64 `json:"not_set_up"` // see Problems
	Failed   int64 `json:"failed"`     // see Problems

	Problems []string `json:"problems,omitempty"`
}

// Remaining counts the blocks not yet accounted for.
func (r Report) Remaining() int64 {
	return r.Blocks - r.Present - r.Loaded - r.Gone - r.Locked - r.PoolFull - r.NoMemory - r.NotSetUp - r.Failed
}

// Partial reports whether blocks were left out for want of memory or of set-up, or by an error.
func (r Report) Partial() bool { return r.NoMemory+r.NotSetUp+r.Failed+r.Remaining() > 0 }

// String says in one line what was loaded and what was skipped.
func (r Report) String() string {
	var text strings.Builder
	if r.Partial() {
		text.WriteString("partial load: ")
	}
	fmt.Fprintf(&text, "loaded %d of %d blocks (%s) in %s",
		r.Loaded, r.Blocks, human.Bytes(r.Loaded*r.Pool.BlockSize), human.Duration(r.Elapsed))
	for _, part := range []struct {
		blocks int64
		why    string
	}{
		{r.Present, "already in the pool"},
		{r.Gone, "dropped, truncated or rewritten"},
		{r.Locked, "locked"},
		{r.PoolFull, "with no unused buffer left"},
		{r.NoMemory, "left out because the host is short of memory"},
		{r.NotSetUp, "in databases that are not set up"},
		{r.Failed, "failed"},
	} {
		if part.blocks > 0 {
			fmt.Fprintf(&text, "; %d %s", part.blocks, part.why)
		}
	}
	return text.String()
}

func (r *Report) addProblem(err error) {
	if len(r.Problems) < maxProblems {
		r.Problems = append(r.Problems, Describe(err))
	}
}
