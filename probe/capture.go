package probe

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// savedDisksFile holds what no kernel file does: the answers of statfs.
const savedDisksFile = "disks.json"

const savedDisksVersion = 1

type savedDisks struct {
	Version int    `json:"version"`
	Disks   []Disk `json:"disks"`
}

// Capture returns the files that make up a sample, by path under the root.
// Written to a directory, they are a root that gives the same sample with
// Config.Saved. Files that cannot be read are left out.
func (p *Prober) Capture() (map[string][]byte, error) {
	sources := map[string]string{}
	for _, name := range []string{
		"proc/uptime", "proc/meminfo", "proc/vmstat", "proc/pressure/memory", "proc/pressure/io",
		"proc/diskstats", "proc/swaps", "proc/sys/kernel/osrelease", arcStats,
	} {
		sources[name] = name
	}
	if c := p.container; c != nil {
		for _, name := range []string{c.limit, c.usage, c.events, "memory.stat"} {
			sources[filepath.Join(c.mount, name)] = c.file(name)
		}
	}
	files := map[string][]byte{}
	for name, source := range sources {
		if text, err := os.ReadFile(p.path(source)); err == nil {
			files[name] = text
		}
	}
	sample := p.Sample()
	if !sample.Memory.OK() {
		return nil, sample.Memory.Err
	}
	if !sample.Disks.OK() && !sample.Disks.Absent() {
		return nil, sample.Disks.Err
	}
	var err error
	files[savedDisksFile], err = json.MarshalIndent(savedDisks{savedDisksVersion, sample.Disks.Value}, "", "  ")
	return files, err
}

func (p *Prober) readSavedDisks() ([]Disk, error) {
	text, err := os.ReadFile(p.path(savedDisksFile))
	if errors.Is(err, fs.ErrNotExist) {
		return p.savedFailures()
	}
	if err != nil {
		return nil, err
	}
	var saved savedDisks
	if err := json.Unmarshal(text, &saved); err != nil {
		return nil, fmt.Errorf("%s: %w", p.path(savedDisksFile), err)
	}
	if saved.Version != savedDisksVersion {
		return nil, fmt.Errorf("%s has version %d, which this release cannot read", p.path(savedDisksFile), saved.Version)
	}
	return saved.Disks, nil
}

// savedFailures serves a plain copy of /proc, where all there is to learn of
// disks is which have turned read-only.
func (p *Prober) savedFailures() (failed []Disk, err error) {
	mounts, err := p.looks.reader.wanted(p.config)
	for _, m := range mounts {
		if m.failed() {
			failed = append(failed, Disk{Path: m.path, ReadOnly: true})
		}
	}
	return failed, err
}
