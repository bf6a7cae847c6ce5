package probe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
	"github.com/shirou/gopsutil/v3/common"
	"github.com/shirou/gopsutil/v3/disk"
)

// mount is a filesystem to be read, as mountinfo describes it.
type mount struct {
	path, point, device, kind string
	// named says that the configuration asked for it.
	named bool
	// missing says that it should be a mount point, and is a bare directory.
	missing bool
	// readOnly is the superblock's flag. A sandbox changes only mountedWritable.
	readOnly, mountedWritable bool
	watch                     *watchedDisk
}

// failed reports that a filesystem meant to be written has become read-only.
func (m *mount) failed() bool { return m.readOnly && m.watch.writable }

// isLocal tells the filesystems that fill up and live on this host's disks.
// squashfs and its kind are always full, and tmpfs counts as memory.
func isLocal(m mount) bool {
	switch m.kind {
	case "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "reiserfs", "nilfs2",
		"vfat", "exfat", "ntfs", "ntfs3", "fuseblk", "ubifs", "jffs2", "simfs":
		return true
	case "overlay":
		return m.point == "/"
	}
	return false
}

// refreshList chooses the mounts again if mountinfo or the configuration has
// changed. Parsing it at every look would make half of the agent's garbage.
func (r *diskReader) refreshList(config *Config) (changed bool, err error) {
	name := "proc/self/mountinfo"
	if r.lookingOut() {
		name = "proc/1/mountinfo"
	}
	digest, unread := r.digest(name)
	if unread == nil && config == r.config && digest == r.mountinfo {
		return false, nil
	}
	visible, err := r.readMountinfo()
	if err != nil && len(config.Disks) == 0 {
		return false, absentIfMissing(err)
	}
	if err != nil && r.live {
		return false, err
	}
	r.list, r.config, r.mountinfo = r.choose(config, visible), config, digest
	return true, nil
}

// choose returns the named paths, then one mount point for each other local filesystem.
func (r *diskReader) choose(config *Config, visible map[string]mount) (list []mount) {
	taken, fstab := map[string]bool{"": true}, sync.OnceValue(r.readFstab)
	for _, path := range config.Disks {
		point := mountPointOf(path, visible)
		m := visible[point]
		m.path, m.named, m.missing = path, true, len(visible) > 0 && point != path && fstab()[path]
		// A path below a mount point may be a link to another disk, and must
		// not stand in for the one that it seems to be on.
		taken[m.device] = taken[m.device] || point == path
		list = append(list, m)
	}
	shortestFirst := func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
	for _, point := range slices.SortedFunc(maps.Keys(visible), shortestFirst) {
		if m := visible[point]; isLocal(m) && !taken[m.device] {
			taken[m.device] = true
			// Ignoring a subvolume or a bind mount must not drop the root that it shares.
			if !slices.Contains(config.IgnoredDisks, point) {
				list = append(list, m)
			}
		}
	}
	return list
}

func mountPointOf(path string, visible map[string]mount) string {
	for visible[path].point == "" && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

// IdleIgnores has a sentence for each ignored path that drops no filesystem. That
// is no error, since a disk may be mounted there later.
func (c *Config) IdleIgnores() (notices []string) {
	if len(c.IgnoredDisks) == 0 {
		return nil
	}
	r := newDiskReader(c.Root)
	visible, _ := r.readMountinfo() // a failure shows in each sample
	readAt := map[string]string{}
	for _, m := range r.choose(c, visible) {
		if m.path == m.point {
			readAt[m.device] = m.path
		}
	}
	for _, path := range c.IgnoredDisks {
		point := mountPointOf(path, visible)
		switch read := readAt[visible[point].device]; {
		case read != "":
			notices = append(notices, fmt.Sprintf("ignoring %s has no effect: it is on the filesystem that is checked as %s; ignore that, or remove the entry", path, read))
		case point != path && len(visible) > 0:
			notices = append(notices, fmt.Sprintf("ignoring %s has no effect: it is no mount point; correct the path, or remove the entry", path))
		}
	}
	return notices
}

// readFstab returns the mount points that it lists.
func (t *tree) readFstab() map[string]bool {
	text, _ := t.readFile("etc/fstab")
	points := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0][0] != '#' {
			points[filepath.Clean(fields[1])] = true
		}
	}
	return points
}

// readMountinfo returns the topmost mount at each mount point.
func (t *tree) readMountinfo() (map[string]mount, error) {
	proc, err := t.proc()
	if err != nil {
		return nil, err
	}
	var infos []*procfs.MountInfo
	if t.lookingOut() {
		infos, err = proc.GetProcMounts(1)
	} else {
		infos, err = proc.GetMounts()
	}
	unescape := func(point string) string {
		if !strings.Contains(point, `\`) {
			return point
		}
		return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(point)
	}
	visible := make(map[string]mount, len(infos))
	for _, info := range infos {
		point := strings.Clone(unescape(info.MountPoint)) // or the whole line would be kept
		_, readOnly := info.SuperOptions["ro"]
		_, emergency := info.SuperOptions["emergency_ro"] // ext4 after an error, since Linux 6.15
		_, writable := info.Options["rw"]
		visible[point] = mount{
			path: point, point: point, device: strings.Clone(info.MajorMinorVer), kind: strings.Clone(info.FSType),
			readOnly: readOnly || emergency, mountedWritable: writable,
		}
	}
	return visible, err
}

// writableForInit returns the points that process 1 has mounted for writing. It is
// outside our sandbox, so it tells a disk that failed from one mounted read-only.
func (t *tree) writableForInit() map[string]bool {
	defer func() { _ = recover() }() // gopsutil panics on a line that lacks a field
	env := common.EnvMap{common.HostProcEnvKey: t.path("proc")}
	partitions, _ := disk.PartitionsWithContext(context.WithValue(context.Background(), common.EnvKey, env), true)
	points := map[string]bool{}
	for _, partition := range partitions {
		if slices.Contains(partition.Opts, "rw") {
			points[partition.Mountpoint] = true
		}
	}
	return points
}
