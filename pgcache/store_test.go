package pgcache

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// poolOf describes a pool in its nth life, an hour after that began.
func poolOf(life int, buffers int64, hot, cold uint32) *Snapshot {
	blocks := Blocks{Fork: Fork{Node: 20000}}
	blocks.add(Range{0, hot, MaxUsage})
	blocks.add(Range{hot, cold, 1})
	started := time.Unix(1.8e9+int64(life), 0).UTC()
	return &Snapshot{Pool{7, started, buffers, 8192}, started.Add(time.Hour), []Blocks{blocks}}
}

func save(t *testing.T, store Store, snapshot *Snapshot) Summary {
	t.Helper()
	summary, err := store.Save(snapshot, false)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func TestWhichPoolsReplaceAWarmSnapshot(t *testing.T) {
	aDayOn := poolOf(2, 1000, 1, 9)
	aDayOn.Taken = aDayOn.Pool.Started.Add(longestWarmUp)
	for name, test := range map[string]struct {
		next  *Snapshot
		force bool
		want  error
	}{
		"cold":                      {poolOf(2, 1000, 10, 90), false, ErrCold},
		"restored but not yet hot":  {poolOf(2, 1000, 10, 990), false, ErrCold},
		"hot but half full":         {poolOf(2, 1000, 499, 1), false, ErrCold},
		"warm again":                {poolOf(2, 1000, 300, 650), false, nil},
		"halved and warm":           {poolOf(2, 500, 150, 350), false, nil},
		"shrunk by a dropped table": {poolOf(1, 1000, 10, 90), false, nil},
		"still small after a day":   {aDayOn, false, nil},
		"forced":                    {poolOf(2, 1000, 10, 90), true, nil},
	} {
		store := Store{t.TempDir()}
		want := save(t, store, poolOf(1, 1000, 500, 500)).Counts
		if _, err := store.Save(test.next, test.force); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
		if test.want == nil {
			want = test.next.Counts()
		}
		if _, latest, err := store.Latest(7); err != nil || latest.Counts != want {
			t.Errorf("%s: the latest has %v (%v), want %v", name, latest.Counts, err, want)
		}
	}
}

func TestADamagedFileFallsBackToTheOneBefore(t *testing.T) {
	store := Store{filepath.Join(t.TempDir(), "new")}
	older := save(t, store, poolOf(1, 1000, 1, 1))
	newer := save(t, store, poolOf(1, 1000, 2, 2))
	if err := os.Truncate(newer.Path, newer.FileSize-1); err != nil {
		t.Fatal(err)
	}
	if _, got, err := store.Latest(7); err != nil || got.Path != older.Path || len(got.Damaged) != 1 {
		t.Fatalf("%+v, %v", got, err)
	}
}

func TestGenerationsAreKeptForEachCluster(t *testing.T) {
	store := Store{t.TempDir()}
	own := save(t, store, poolOf(1, 1000, 500, 500))
	if _, _, err := store.Latest(8); !errors.Is(err, ErrNoSnapshot) {
		t.Fatalf("another cluster found a snapshot: %v", err)
	}
	other := poolOf(2, 1000, 1, 1)
	other.Pool.SystemID = 8
	for range 3 * Generations {
		save(t, store, other)
	}
	if files, _ := os.ReadDir(store.Dir); len(files) != Generations+1 {
		t.Errorf("kept %v", files)
	}
	if _, got, err := store.Latest(7); err != nil || got.Path != own.Path {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestALinkInPlaceOfTheStoreIsNotFollowed(t *testing.T) {
	store, elsewhere := Store{filepath.Join(t.TempDir(), "postgres")}, t.TempDir()
	if err := os.Symlink(elsewhere, store.Dir); err != nil {
		t.Fatal(err)
	}
	_, err := store.Save(poolOf(1, 1000, 1, 1), false)
	if files, _ := os.ReadDir(elsewhere); err == nil || len(files) > 0 {
		t.Errorf("wrote %v through the link: %v", files, err)
	}
}
