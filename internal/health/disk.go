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
	alike := 0
	latches := make(map[string]Latch)
	for _, disk := range reading.Value {
		rule, latch := config.DiskRule(disk.Path), j.disks[disk.Path]
		fault := rule.fault(now, &latch, disk)
		c := rule.Apply(DiskCheck, Check{State: fault.state(), Recovering: fault == diskRecovering})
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
			all, messages, alike = c, nil, 0
		}
		if c.State == all.State && c.State != NotApplicable {
			if alike++; alike <= disksListed {
				messages = append(messages, human.Text(disk.Path)+" "+rule.describe(fault, disk))
			}
		}
	}
	j.disks = latches
	if alike > disksListed {
		messages = append(messages, fmt.Sprintf("%d more likewise", alike-disksListed))
	}
	if len(messages) > 0 {
		all.Message = strings.Join(messages, ". ")
	}
	return all
}

// diskFault is found for every filesystem, and put into words for a few.
type diskFault uint8

const (
	diskFine diskFault = iota
	diskSizeless
	diskDenied
	diskUnreadable
	diskReadOnly
	diskFull
	diskOutOfInodes
	diskRecovering
)

func (f diskFault) state() State {
	switch f {
	case diskFine:
		return OK
	case diskSizeless:
		return NotApplicable
	case diskDenied:
		return Warning
	case diskUnreadable:
		return Unknown
	}
	return Unhealthy
}

// Thresholds returns the least healthy space and inodes. The latter is zero where
// they are not counted, as on btrfs.
func (rule DiskRule) Thresholds(d probe.Disk) (space, inodes uint64) {
	return rule.MinAvailable.Of(d.Size), uint64(rule.MinInodes * float64(d.Inodes))
}

func (rule DiskRule) fault(now time.Duration, latch *Latch, d probe.Disk) diskFault {
	switch {
	case d.ReadOnly:
		return diskReadOnly
	case d.Denied:
		return diskDenied
	case d.Failure != "":
		return diskUnreadable
	case d.Size == 0:
		return diskSizeless
	}
	space, inodes := rule.Thresholds(d)
	held := latch.Step(now, d.Available < space || d.InodesAvailable < inodes,
		d.Available >= withMargin(space) && d.InodesAvailable >= withMargin(inodes))
	switch {
	case d.Available < space:
		return diskFull
	case d.InodesAvailable < inodes:
		return diskOutOfInodes
	case held:
		return diskRecovering
	}
	return diskFine
}

func (rule DiskRule) describe(fault diskFault, d probe.Disk) string {
	space, _ := rule.Thresholds(d)
	figure := fmt.Sprintf("has %s available (%s of %s)", human.Bytes(d.Available), share(d.Available, d.Size), human.Bytes(d.Size))
	switch fault {
	case diskReadOnly:
		return `has become read-only; look for disk errors with "journalctl -k", then repair and remount it`
	case diskDenied:
		return "is out of this user's reach, so it is not checked; allow access to its parent, or ignore it with [[disk]]"
	case diskUnreadable:
		return "cannot be read: " + d.Failure + "; restore the mount, or ignore it with [[disk]]"
	case diskFull:
		return figure + ", under the threshold of " + human.Bytes(space) + "; delete files or grow the disk"
	case diskOutOfInodes:
		return fmt.Sprintf("has %d inodes available (%s), under the threshold of %s; delete small files",
			d.InodesAvailable, share(d.InodesAvailable, d.Inodes), human.Percent(rule.MinInodes))
	case diskRecovering:
		return figure + ", barely over its thresholds; clears with a fifth more room, or after " + human.Duration(Hold)
	}
	return figure + "; threshold " + human.Bytes(space)
}
