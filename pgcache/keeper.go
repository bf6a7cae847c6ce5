package pgcache

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// Window is the span over which a Keeper measures activity.
	Window = time.Minute
	// DefaultPoll is how often a Keeper reads the counters unless told otherwise.
	DefaultPoll = 10 * time.Second
	// WarmUp is how long after a restart a pool says nothing about its workload.
	WarmUp = 10 * time.Minute

	// Counting buffers scans the pool, so it gets half a percent of the time at most.
	usageRatio = 200
	// Reconnection slows as an outage goes on, within these bounds.
	fastestRetry = 4 * time.Millisecond
	slowestRetry = 2 * time.Second
)

// KeeperConfig says what a Keeper does besides watching.
type KeeperConfig struct {
	Store Store
	// Prewarm makes Run load the latest snapshot once after each restart.
	Prewarm bool
	// Poll is the time between readings. Zero means DefaultPoll.
	Poll time.Duration
	// Logf, if not nil, is told what an operator should know.
	Logf func(format string, args ...any)
}

// Keeper follows one cluster and looks after its snapshots. Snapshot, Prewarm
// and Status work whether or not Run is running. It is safe for concurrent use.
type Keeper struct {
	cluster *Cluster
	config  KeeperConfig
	turn    chan struct{}   // held for a snapshot or a prewarm
	checked map[uint32]bool // databases whose set-up was checked; guarded by turn

	mu    sync.Mutex // never held across I/O
	state State
}

// NewKeeper returns a Keeper of cluster.
func NewKeeper(cluster *Cluster, config KeeperConfig) *Keeper {
	if config.Logf == nil {
		config.Logf = func(string, ...any) {}
	}
	config.Poll = cmp.Or(config.Poll, DefaultPoll)
	return &Keeper{cluster: cluster, config: config, turn: make(chan struct{}, 1), state: State{Answered: time.Now()}}
}

// State returns at once, whatever the server is doing.
func (k *Keeper) State() State {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state
}

func (k *Keeper) update(change func(*State)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change(&k.state)
}

// Run follows the server until ctx ends. It holds one idle connection, whose
// loss is the first sign of a restart.
func (k *Keeper) Run(ctx context.Context) {
	var (
		workers sync.WaitGroup
		pools   = make(chan Pool, 1)
		lost    = time.Now()
		logged  time.Time
	)
	defer workers.Wait()
	workers.Go(func() { k.rewarmEach(ctx, pools) })
	for {
		readings, err := k.follow(ctx, pools)
		if ctx.Err() != nil {
			return
		}
		if readings > 0 {
			lost, logged = time.Now(), time.Time{}
		}
		k.update(func(s *State) { s.fail(err) })
		if time.Since(logged) > time.Hour {
			logged = time.Now()
			k.config.Logf("cannot read PostgreSQL: %s", Describe(err))
		}
		pause := retryPause(lost, err)
		if refused(err) {
			pause = k.config.Poll // each try is a line in the server's log, and only a person can help
		}
		if !sleep(ctx, pause) {
			return
		}
	}
}

// retryPause sees a quick restart at once. It is gentler with a server that is
// recovering, which logs each try.
func retryPause(lost time.Time, err error) time.Duration {
	pause := time.Since(lost) / 50
	if sqlState(err) != "" {
		pause *= 5
	}
	return min(max(pause, fastestRetry), slowestRetry)
}

// follow reads the server over one connection until that fails.
func (k *Keeper) follow(ctx context.Context, pools chan<- Pool) (readings int, err error) {
	s, err := k.cluster.connect(ctx)
	if err != nil {
		return 0, err
	}
	defer s.close()
	var (
		window    window
		usage     Usage
		nextUsage time.Time
	)
	for ; ; readings++ {
		reading, err := s.readWithProgress(ctx)
		if err != nil {
			return readings, err
		}
		select {
		case pools <- reading.Pool:
		default: // a prewarm is running, and the next reading will try again
		}
		// A pool in its first second is empty, and counting it would hold up the prewarm.
		// A clock that was set back makes the uptime negative.
		if now := time.Now(); !now.Before(nextUsage) && reading.Uptime.Abs() >= time.Second {
			if usage, err = s.usage(ctx); err != nil {
				return readings, err
			}
			nextUsage = now.Add(usageRatio * time.Since(now))
		}
		activity := window.add(reading)
		reading.Dumping = reading.Dumping && !window.dumpStoodStill()
		k.update(func(s *State) {
			s.Reading, s.Usage, s.Activity, s.Answered = reading, usage, activity, reading.Time
			s.Error, s.Refused = "", false
		})
		if err := s.idle(ctx, k.config.Poll); err != nil {
			k.update(func(s *State) { s.Answered = time.Now() }) // it was there until it hung up
			return readings + 1, err
		}
	}
}

// idle waits for d, and returns early if the server hangs up.
func (s *session) idle(ctx context.Context, d time.Duration) error {
	waitCtx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	if err := s.conn.WaitForNotification(waitCtx); err != nil && waitCtx.Err() == nil {
		return fmt.Errorf("the connection was lost: %w", err)
	}
	return ctx.Err()
}

// window holds the readings of the last Window, and the one before them.
type window []Reading

func (w *window) add(r Reading) *Activity {
	if n := len(*w); n > 0 {
		if _, continuous := r.Since((*w)[n-1]); !continuous {
			*w = nil
		}
	}
	*w = append(*w, r)
	for len(*w) > 1 && r.Time.Sub((*w)[1].Time) >= Window {
		*w = (*w)[1:]
	}
	if activity, ok := r.Since((*w)[0]); ok {
		return &activity
	}
	return nil
}

// dumpStoodStill finds a dump that waits for a lock, or for whatever reads its
// output. It accounts for none of the window's turnover.
func (w window) dumpStoodStill() bool {
	first, last := w[0].dumpProgress, w[len(w)-1].dumpProgress
	return len(w) > 1 && last != "" && first == last
}
