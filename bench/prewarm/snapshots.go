package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"headroom/internal/human"
	"headroom/pgcache"
)

// measureSnapshots fills pools with the worst case, in which no two neighbouring
// blocks have the same usage count.
func measureSnapshots(r *run) {
	fmt.Println()
	for _, megabytes := range []int{128, 2048} {
		s := newSite(r, fmt.Sprintf("shared_buffers = %dMB", megabytes), "max_wal_size = 4GB")
		blocks := megabytes * 128 * 98 / 100
		s.Table("app", "t", blocks, "")
		s.Restart()
		s.SQL("app", "SELECT headroom.pg_prewarm('t')")
		s.Touch("app", "t", 0, blocks-1, 2, 2)
		s.timeSnapshots(fmt.Sprintf("%d MB pool", megabytes))
		r.finish()
	}
}

// measureMany spreads 10,000 relations over one database, and then over 50.
func measureMany(r *run) {
	fmt.Println()
	for _, databases := range []int{1, 50} {
		s := newSite(r, "shared_buffers = 512MB")
		each := func(statement string) {
			for i := range databases {
				s.SQL(fmt.Sprint("d", i), fmt.Sprintf(
					"DO $$ BEGIN FOR n IN 1..%d LOOP EXECUTE format('%s', n); COMMIT; END LOOP; END $$", 10_000/databases, statement))
			}
		}
		for i := range databases {
			s.SQL("postgres", fmt.Sprint("CREATE DATABASE d", i))
		}
		began := time.Now()
		s.setUp()
		fmt.Printf("set-up of %d databases: %s\n", databases+2, human.Duration(time.Since(began)))
		each("CREATE TABLE t%s AS SELECT generate_series(1, 400)")
		s.Restart()
		each("SELECT count(*) FROM t%s")
		keeper := s.timeSnapshots("10,000 tables in " + human.Count(databases, "database", "databases"))
		began = time.Now()
		_, err := keeper.Status(context.Background(), 10)
		r.must(err)
		fmt.Println("  status, less its second of watching:", human.Duration(time.Since(began)-time.Second))
		s.Restart()
		report, err := keeper.Prewarm(context.Background(), 0)
		r.must(err)
		fmt.Println("  prewarm:", report)
		r.finish()
	}
}

// timeSnapshots includes connecting, comparing with the last and syncing the
// file. All that is allocated is counted, as if nothing were collected.
func (s *site) timeSnapshots(label string) *pgcache.Keeper {
	type cost struct{ nanoseconds, allocated int64 }
	var (
		keeper        = pgcache.NewKeeper(s.cluster, pgcache.KeeperConfig{Store: s.store})
		costs         []cost
		summary       pgcache.Summary
		before, after runtime.MemStats
	)
	for range s.rounds {
		runtime.ReadMemStats(&before)
		began := time.Now()
		var err error
		summary, err = keeper.Snapshot(context.Background(), false)
		s.must(err)
		elapsed := time.Since(began)
		runtime.ReadMemStats(&after)
		costs = append(costs, cost{int64(elapsed), int64(after.TotalAlloc - before.TotalAlloc)})
	}
	fmt.Printf("%s: a snapshot of %d blocks takes %s, allocates %s and writes %s\n", label, summary.Counts.Total(),
		human.Duration(time.Duration(median(costs, func(c cost) int64 { return c.nanoseconds }))),
		human.Bytes(median(costs, func(c cost) int64 { return c.allocated })), human.Bytes(summary.FileSize))
	return keeper
}
