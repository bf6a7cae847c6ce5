package pgcache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// reportFile records the last prewarm that ran to its end. It is how a
// restarted Keeper knows that the pool it finds has had its turn.
const (
	reportFile    = "prewarm.json"
	reportVersion = 1
	// rewarmTries bounds the attempts for one pool that end in an error.
	rewarmTries = 5
)

type storedReport struct {
	Version int `json:"version"`
	Report
}

// lastReport returns nil for a file that is absent or damaged: the cost is one
// more prewarm, which finds its blocks present.
func (st Store) lastReport() *Report {
	var stored storedReport
	data, err := os.ReadFile(filepath.Join(st.Dir, reportFile))
	if err != nil || json.Unmarshal(data, &stored) != nil || stored.Version != reportVersion {
		return nil
	}
	return &stored.Report
}

func (st Store) saveReport(report Report) error {
	data, err := json.Marshal(storedReport{reportVersion, report})
	if err != nil {
		return err
	}
	return st.write(reportFile, data)
}

func (k *Keeper) takeTurn(ctx context.Context) error {
	select {
	case k.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *Keeper) endTurn() { <-k.turn }

// Snapshot captures the pool and stores it, as [Store.Save] does. It waits for
// a running prewarm.
func (k *Keeper) Snapshot(ctx context.Context, force bool) (Summary, error) {
	if err := k.takeTurn(ctx); err != nil {
		return Summary{}, err
	}
	defer k.endTurn()
	var summary Summary
	snapshot, err := k.cluster.Capture(ctx)
	if err == nil {
		summary, err = k.config.Store.Save(snapshot, force)
	}
	k.update(func(s *State) {
		if err != nil {
			s.SnapshotError = Describe(err)
		} else {
			s.Snapshot, s.SnapshotError = &summary, ""
		}
	})
	return summary, err
}

// RoutineSnapshot is the Snapshot to call on a schedule while Run runs. It logs
// its failures, and databases that a prewarm could not load. It leaves a pool
// alone for WarmUp after a restart, however full: recovery may have filled it.
func (k *Keeper) RoutineSnapshot(ctx context.Context) {
	state := k.State()
	restarted := state.Snapshot != nil && !state.Snapshot.Pool.Same(state.Reading.Pool)
	if state.Error != "" || state.Prewarming || restarted && state.Reading.Uptime < WarmUp {
		return
	}
	switch _, err := k.Snapshot(ctx, false); {
	case errors.Is(err, ErrCold), ctx.Err() != nil:
	case err != nil:
		k.config.Logf("no snapshot of shared_buffers was stored: %s", Describe(err))
	default:
		k.checkNewDatabases(ctx)
	}
}

// checkNewDatabases warns once of each database that is not set up, while there
// is time to fix it before a restart.
func (k *Keeper) checkNewDatabases(ctx context.Context) {
	if k.takeTurn(ctx) != nil {
		return
	}
	defer k.endTurn()
	s, err := k.cluster.connect(ctx)
	if err != nil {
		return // Run reports a lost server
	}
	defer s.close()
	databases, err := s.databases(ctx)
	if err != nil {
		return
	}
	checked := map[uint32]bool{}
	for _, db := range databases {
		if checked[db.oid] = true; k.checked[db.oid] {
			continue
		}
		if err := s.visit(ctx, db.name, nil); err != nil && ctx.Err() == nil {
			k.config.Logf("will not be prewarmed: %s", Describe(err))
		}
	}
	k.checked = checked
}

// Prewarm loads the cluster's latest snapshot, as [Cluster.Prewarm] does. It
// waits for one that is running, and then loads whatever that left out. State
// shows its progress. A server that is starting has patience to do so.
func (k *Keeper) Prewarm(ctx context.Context, patience time.Duration) (Report, error) {
	began := time.Now()
	reading, err := k.cluster.Read(ctx)
	for err != nil && !refused(err) && time.Since(began) < patience && sleep(ctx, retryPause(began, err)) {
		reading, err = k.cluster.Read(ctx)
	}
	if err != nil {
		return Report{}, err
	}
	if err := k.takeTurn(ctx); err != nil {
		return Report{}, err
	}
	defer k.endTurn()
	snapshot, summary, err := k.config.Store.Latest(reading.SystemID)
	if err != nil {
		return Report{}, err
	}
	return k.prewarm(ctx, snapshot, summary)
}

func (k *Keeper) prewarm(ctx context.Context, snapshot *Snapshot, summary Summary) (Report, error) {
	publish := func(report Report) { k.update(func(s *State) { s.Prewarm, s.Prewarming = &report, true }) }
	publish(Report{Pool: summary.Pool, Began: time.Now(), Blocks: summary.Counts.Total()})
	defer k.update(func(s *State) { s.Prewarming = false })
	report, err := k.cluster.Prewarm(ctx, snapshot, publish)
	for _, damage := range summary.Damaged {
		report.addProblem(fmt.Errorf("used an older snapshot: %s", damage))
	}
	if err == nil && report.Failed == 0 {
		if err := k.config.Store.saveReport(report); err != nil {
			report.addProblem(err)
		}
	}
	publish(report)
	return report, err
}

// rewarmEach gives each pool that it hears of one prewarm, if it is owed one.
func (k *Keeper) rewarmEach(ctx context.Context, pools <-chan Pool) {
	var (
		current Pool
		tries   int
	)
	for {
		select {
		case <-ctx.Done():
			return
		case pool := <-pools:
			if !pool.Same(current) {
				current, tries = pool, 0
			}
			if tries++; tries <= rewarmTries && k.rewarm(ctx, pool) {
				tries = rewarmTries
			}
		}
	}
}

// rewarm reports whether nothing is left to try for pool.
func (k *Keeper) rewarm(ctx context.Context, pool Pool) bool {
	if k.takeTurn(ctx) != nil {
		return false
	}
	defer k.endTurn()
	logf := k.config.Logf
	snapshot, summary, err := k.config.Store.Latest(pool.SystemID)
	if err != nil {
		k.update(func(s *State) { s.Snapshot = nil })
		logf("nothing to prewarm from yet: %s", Describe(err))
		return errors.Is(err, ErrNoSnapshot)
	}
	last := k.config.Store.lastReport()
	k.update(func(s *State) { s.Snapshot, s.Prewarm = &summary, last })
	if !k.config.Prewarm || snapshot.Pool.Same(pool) || last != nil && last.Pool.Same(pool) {
		return true
	}
	report, err := k.prewarm(ctx, snapshot, summary)
	if err != nil {
		logf("prewarm interrupted: %s", Describe(err))
		return false
	}
	logf("prewarm: %v", report)
	for _, problem := range report.Problems {
		logf("prewarm: %s", problem)
	}
	return report.Failed == 0
}
