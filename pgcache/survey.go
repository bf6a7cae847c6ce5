package pgcache

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Survey is the page cache's share of some files and trees.
type Survey struct {
	Total Residency `json:"total"`
	Count int       `json:"count"` // of the files measured
	// Paths has each path that was asked for, and Files the top files under them.
	// Both have the most resident first.
	Paths []File `json:"paths"`
	Files []File `json:"files"`
	// Skipped counts what could not be measured, and Problems explains the first few.
	Skipped  int      `json:"skipped"`
	Problems []string `json:"problems,omitempty"`
}

// File is a path with its residency.
type File struct {
	Path string `json:"path"`
	Residency
}

// SurveyFiles measures files and trees, and lists the top files, or all if top
// is 0. It follows a symbolic link only if it is one of paths, and counts a file
// once however it is reached. Memory grows with top and with hard links only.
func SurveyFiles(ctx context.Context, paths []string, top int) (Survey, error) {
	w := surveyor{top: top, seen: map[inode]bool{}, Survey: Survey{Paths: []File{}, Files: []File{}}}
	// Deeper paths first: they then have their own totals, and their parents the rest.
	for _, path := range slices.SortedStableFunc(slices.Values(paths), func(a, b string) int { return len(b) - len(a) }) {
		info, err := os.Stat(path)
		if err != nil {
			w.skip(err)
			continue
		}
		skipped := w.Skipped
		total := w.visit(ctx, path, info, true)
		if w.Skipped > skipped && total == (Residency{}) {
			continue // unknown is not zero
		}
		w.Paths = append(w.Paths, File{path, total})
		w.Total.add(total)
	}
	slices.SortFunc(w.Paths, mostResident)
	w.trim()
	return w.Survey, ctx.Err()
}

type inode struct{ device, number uint64 }

type surveyor struct {
	Survey
	top  int
	seen map[inode]bool
}

func (w *surveyor) visit(ctx context.Context, path string, info fs.FileInfo, named bool) Residency {
	stat := info.Sys().(*syscall.Stat_t)
	id := inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on some architectures
	if w.seen[id] {
		return Residency{}
	}
	if named || !info.IsDir() && stat.Nlink > 1 {
		w.seen[id] = true
	}
	if info.IsDir() {
		return w.walk(ctx, path)
	}
	if !info.Mode().IsRegular() { // merely opening a device can have effects
		if named {
			w.skip(&fs.PathError{Op: "measure", Path: path, Err: errNotRegular})
		}
		return Residency{}
	}
	r, err := FileResidency(path)
	if err != nil {
		w.skip(err)
		return Residency{}
	}
	w.Count++
	if w.Files = append(w.Files, File{path, r}); w.top > 0 && len(w.Files) > 2*w.top+1024 {
		w.trim()
	}
	return r
}

func (w *surveyor) walk(ctx context.Context, path string) (total Residency) {
	dir, err := openQuietly(path)
	if err != nil {
		w.skip(err)
		return total
	}
	defer dir.Close()
	switch filesystem(int(dir.Fd())) {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC:
		return total // the kernel makes these up as they are read
	}
	for ctx.Err() == nil {
		entries, err := dir.Readdir(256)
		for _, info := range entries {
			total.add(w.visit(ctx, strings.TrimSuffix(path, "/")+"/"+info.Name(), info, false))
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				w.skip(err)
			}
			break
		}
	}
	return total
}

func (w *surveyor) skip(err error) {
	if w.Skipped++; len(w.Problems) < maxProblems {
		w.Problems = append(w.Problems, err.Error())
	}
}

func (w *surveyor) trim() {
	slices.SortFunc(w.Files, mostResident)
	if w.top > 0 {
		w.Files = w.Files[:min(w.top, len(w.Files))]
	}
}

func mostResident(a, b File) int {
	return cmp.Or(cmp.Compare(b.Resident, a.Resident), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path))
}
