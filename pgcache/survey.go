package pgcache

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sort"
	"strings"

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
	paths = slices.Clone(paths)
	sort.SliceStable(paths, func(i, j int) bool { return len(paths[i]) > len(paths[j]) })
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			w.skip(err)
			continue
		}
		if !measurable(info.Mode()) {
			w.skip(&fs.PathError{Op: "measure", Path: path, Err: errNotRegular})
			continue
		}
		skipped := w.Skipped
		total := w.visit(ctx, unix.AT_FDCWD, path, path)
		if w.Skipped > skipped && total == (Residency{}) {
			continue // unknown is not zero
		}
		w.Paths = append(w.Paths, File{path, total})
		w.Total.add(total)
	}
	mostResidentFirst(w.Paths)
	w.trim()
	return w.Survey, ctx.Err()
}

type inode struct{ device, number uint64 }

type surveyor struct {
	Survey
	top  int
	seen map[inode]bool
}

// measurable is asked before opening, which for a device can have effects.
func measurable(mode fs.FileMode) bool { return mode.IsRegular() || mode.IsDir() }

// visit measures name in an open directory, or else a path that was asked for.
func (w *surveyor) visit(ctx context.Context, dir int, name, path string) Residency {
	named, flags := dir == unix.AT_FDCWD, unix.O_NOFOLLOW
	if named {
		flags = 0
	}
	file, err := openQuietly(dir, name, flags)
	if err != nil {
		if named || !errors.Is(err, fs.ErrNotExist) { // files come and go in a live tree
			w.skip(&fs.PathError{Op: "open", Path: path, Err: err})
		}
		return Residency{}
	}
	id := inode{uint64(file.stat.Dev), file.stat.Ino} //nolint:unconvert // Dev is narrower on some architectures
	seen := w.seen[id]
	if named || !file.is(unix.S_IFDIR) && file.stat.Nlink > 1 {
		w.seen[id] = true
	}
	if !seen && file.is(unix.S_IFDIR) {
		return w.walk(ctx, file.fd, path)
	}
	defer file.close()
	if seen {
		return Residency{}
	}
	r, err := file.measure(path)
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

// walk closes the directory.
func (w *surveyor) walk(ctx context.Context, fd int, path string) (total Residency) {
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	switch filesystem(fd) {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC:
		return total // the kernel makes these up as they are read
	}
	for ctx.Err() == nil {
		entries, err := dir.ReadDir(256)
		for _, entry := range entries {
			if measurable(entry.Type()) {
				total.add(w.visit(ctx, fd, entry.Name(), strings.TrimSuffix(path, "/")+"/"+entry.Name()))
			}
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
	mostResidentFirst(w.Files)
	if w.top > 0 {
		w.Files = w.Files[:min(w.top, len(w.Files))]
	}
}

func mostResidentFirst(files []File) {
	sort.Slice(files, func(i, j int) bool {
		a, b := &files[i], &files[j]
		return cmp.Or(cmp.Compare(b.Resident, a.Resident), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path)) < 0
	})
}
