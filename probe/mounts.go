package probe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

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
}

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

// mountList is the result of listMounts, and the mountinfo that it came from.
type mountList struct {
	text   string
	mounts []mount
}

// listMounts returns the named paths, then one mount point for each other local
// filesystem. Parsing mountinfo would make half of a sample's garbage, so it is
// done only when the text has changed.
func (p *Prober) listMounts() ([]mount, error) {
	name := "proc/self/mountinfo"
	if p.lookingOut() {
		name = "proc/1/mountinfo"
	}
	raw, err := p.readFile(name)
	if err == nil && p.mounts != nil && p.mounts.text == string(raw) {
		return p.mounts.mounts, nil
	}
	fresh := &mountList{text: string(raw)}
	if fresh.mounts, err = p.chooseMounts(); err == nil && len(raw) > 0 {
		p.mounts = fresh
	}
	return fresh.mounts, err
}

func (p *Prober) chooseMounts() ([]mount, error) {
	visible, err := p.readMountinfo()
	if err != nil && len(p.config.Disks) == 0 {
		return nil, absentIfMissing(err)
	}
	var list []mount
	taken := map[string]bool{"": true}
	for _, path := range p.config.Disks {
		point := mountPointOf(path, visible)
		m := visible[point]
		m.path, m.named, m.missing = path, true, err == nil && point != path && p.inFstab(path)
		// A path below a mount point may be a link to another disk, and must
		// not stand in for the one that it seems to be on.
		taken[m.device] = taken[m.device] || point == path
		list = append(list, m)
	}
	shortestFirst := func(a, b mount) int { return cmp.Or(len(a.point)-len(b.point), cmp.Compare(a.point, b.point)) }
	for _, m := range slices.SortedFunc(maps.Values(visible), shortestFirst) {
		if isLocal(m) && !taken[m.device] {
			taken[m.device] = true
			// Ignoring a subvolume or a bind mount must not drop the root that it shares.
			if !slices.Contains(p.config.IgnoredDisks, m.point) {
				list = append(list, m)
			}
		}
	}
	if p.live {
		return list, err
	}
	return list, nil
}

func mountPointOf(path string, visible map[string]mount) string {
	for visible[path].point == "" && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

// IdleIgnores has a sentence for each ignored path that drops no filesystem. That
// is no error, since a disk may be mounted there later.
func (p *Prober) IdleIgnores() (notices []string) {
	if len(p.config.IgnoredDisks) == 0 {
		return nil
	}
	visible, _ := p.readMountinfo() // a failure shows in each sample
	mounts, _ := p.listMounts()
	readAt := map[string]string{}
	for _, m := range mounts {
		if m.path == m.point {
			readAt[m.device] = m.path
		}
	}
	for _, path := range p.config.IgnoredDisks {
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

func (p *Prober) inFstab(point string) bool {
	text, _ := p.readFile("etc/fstab")
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0][0] != '#' && filepath.Clean(fields[1]) == point {
			return true
		}
	}
	return false
}

// readMountinfo returns the topmost mount at each mount point.
func (p *Prober) readMountinfo() (map[string]mount, error) {
	proc, err := p.proc()
	if err != nil {
		return nil, err
	}
	var infos []*procfs.MountInfo
	if p.lookingOut() {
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
		point := unescape(info.MountPoint)
		_, readOnly := info.SuperOptions["ro"]
		_, emergency := info.SuperOptions["emergency_ro"] // ext4 after an error, since Linux 6.15
		_, writable := info.Options["rw"]
		visible[point] = mount{
			path: point, point: point, device: info.MajorMinorVer, kind: info.FSType,
			readOnly: readOnly || emergency, mountedWritable: writable,
		}
	}
	return visible, err
}

// writableForInit asks how process 1 has a path mounted. It is outside our
// sandbox, so it tells a disk that failed from one that was mounted read-only.
func (p *Prober) writableForInit(point string) bool {
	env := common.EnvMap{common.HostProcEnvKey: p.path("proc")}
	partitions, _ := disk.PartitionsWithContext(context.WithValue(context.Background(), common.EnvKey, env), true)
	return slices.ContainsFunc(partitions, func(partition disk.PartitionStat) bool {
		return partition.Mountpoint == point && slices.Contains(partition.Opts, "rw")
	})
}
