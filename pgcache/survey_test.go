package pgcache

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// partlyCached makes a file whose first bytes were just written, and whose rest
// is a hole that nothing has read.
func partlyCached(t *testing.T, path string, written, size int64) {
	t.Helper()
	must(t, os.WriteFile(path, make([]byte, written), 0o600))
	must(t, os.Truncate(path, size))
}

func TestBothWaysOfMeasuringAgreeAndDisturbNothing(t *testing.T) {
	const written, size = 4 << 20, 2*mincoreWindow + 1
	path := filepath.Join(t.TempDir(), "file")
	partlyCached(t, path, written, size)
	var before, after unix.Stat_t
	must(t, unix.Stat(path, &before))
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOATIME, 0)
	must(t, err)
	defer file.Close()
	for range 2 {
		got, err := FileResidency(path)
		must(t, err)
		pages, err := residentPages(int(file.Fd()), size)
		must(t, err)
		if got.Bytes != size || got.Resident != written || pages*int64(os.Getpagesize()) != written {
			t.Fatalf("got %+v and %d pages, want %d bytes resident", got, pages, written)
		}
	}
	if must(t, unix.Stat(path, &after)); after.Atim != before.Atim {
		t.Error("the access time changed")
	}
	must(t, file.Sync())
	if got, _ := FileResidency(path); got.Dirty != 0 && filesystem(int(file.Fd())) != unix.TMPFS_MAGIC {
		t.Errorf("dirty after a sync: %+v", got)
	}
}

func TestSurveyCountsEachFileOnceMostResidentFirst(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	must(t, os.Mkdir(at("sub"), 0o700))
	partlyCached(t, at("sparse"), 2<<20, 100<<20)
	partlyCached(t, at("sub/full"), 4<<20, 4<<20)
	partlyCached(t, at("empty"), 0, 0)
	must(t, os.Link(at("sparse"), at("sub/link")))
	must(t, os.Symlink(dir, at("sub/loop")))
	must(t, unix.Mkfifo(at("fifo"), 0o600))

	got, err := SurveyFiles(t.Context(), []string{dir, at("sub/full"), at("absent"), at("fifo")}, 2)
	must(t, err)
	if got.Count != 3 || got.Skipped != 2 || len(got.Paths) != 2 || got.Total.Resident != 6<<20 || got.Total.Bytes != 104<<20 {
		t.Errorf("%+v", got)
	}
	if len(got.Files) != 2 || got.Files[0].Path != at("sub/full") || got.Files[1].Resident != 2<<20 {
		t.Errorf("%+v", got.Files)
	}
}
