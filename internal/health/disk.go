package health

import (
	"fmt"
	"strings"
	"time"

	"headroom/internal/human"
	"headroom/probe"
)

// disksListed bounds the message on a host with hundreds of filesystems.
const disksListed = 3

// judgeDisks gives one check for all filesystems, which speaks of those in the worst state.
func (j *Judge) judgeDisks(config *Config, now time.Duration, reading probe.Reading[[]probe.Disk]) Check {
	if !reading.OK() && !reading.Absent() {
		return config.Disk.Apply(DiskCheck, unreadable("the list of mounts", reading.Err))
	}
	all := Check{Name: DiskCheck, Message: "no filesystem to check"}
	var messages []string
	latches := make(map[string]Latch)
	for _, disk := range reading.Value {
		rule, latch := config.DiskRule(disk.Path), j.disks[disk.Path]
		c := rule.Apply(DiskCheck, judgeDisk(rule, now, &latch, disk))
		if latch.set {
			latches[disk.Path] = latch
		}
		if c.State.Blocks() && all.State.Blocks() {
			// The shortest sustain of those whose threshold is crossed decides.
			if all.Recovering == c.Recovering {
				c.Sustain = min(c.Sustain, all.Sustain)
			} else if c.Recovering {
				c.Sustain = all.Sustain
			}
			c.Recovering = c.Recovering && all.Recovering
			all.Sustain, all.Recovering = c.Sustain, c.Recovering
		}
		if c.State > all.State {
			all, messages = c, nil
		}
		if c.State == all.State && c.State != NotApplicable {
			messages = append(messages, human.Text(disk.Path)+" "+c.Message)
		}
	}
	j.disks = latches
	if len(messages) > disksListed {
		messages = append(messages[:disksListed], fmt.Sprintf("%d more likewise", len(messages)-disksListed))
	}
	if len(messages) > 0 {
		all.Message = strings.Join(messages, ". ")
	}
	return all
}

func judgeDisk(rule DiskRule, now time.Duration, latch *Latch, d probe.Disk) Check {
	switch {
	case d.ReadOnly:
		return Check{State: Unhealthy, Message: "has become read-only; look for disk errors with \"journalctl -k\", then repair and remount it"}
	case d.Denied:
		return Check{State: Warning, Message: "is out of this user's reach, so it is not checked; allow access to its parent, or ignore it with [[disk]]"}
	case d.Failure != "":
		return Check{State: Unknown, Message: "cannot be read: " + d.Failure + "; restore the mount, or ignore it with [[disk]]"}
	case d.Size == 0:
		return Check{}
	}
	space := rule.MinAvailable.Of(d.Size)
	inodes := uint64(rule.MinInodes * float64(d.Inodes)) // zero where they are not counted, as on btrfs
	figure := fmt.Sprintf("has %s available (%s of %s)", human.Bytes(d.Available), share(d.Available, d.Size), human.Bytes(d.Size))
	held := latch.Step(now, d.Available < space || d.InodesAvailable < inodes,
		d.Available >= withMargin(space) && d.InodesAvailable >= withMargin(inodes))
	switch {
	case d.Available < space:
		return Check{State: Unhealthy, Message: figure + ", under the threshold of " + human.Bytes(space) + "; delete files or grow the disk"}
	case d.InodesAvailable < inodes:
		return Check{State: Unhealthy, Message: fmt.Sprintf("has %d inodes available (%s), under the threshold of %s; delete small files",
			d.InodesAvailable, share(d.InodesAvailable, d.Inodes), human.Percent(rule.MinInodes))}
	case held:
		return Check{State: Unhealthy, Recovering: true, Message: figure + ", barely over its thresholds; clears with a fifth more room, or after " + human.Duration(Hold)}
	}
	return Check{State: OK, Message: figure + "; threshold " + human.Bytes(space)}
}
