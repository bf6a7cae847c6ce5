// Package schedule turns "@every" periods and cron expressions into times on
// the monotonic clock, so that a step of the wall clock neither skips nor
// repeats a run. It runs nothing itself.
package schedule

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"headroom/internal/human"
)

// Schedule is a series of times. The zero value is not usable.
type Schedule struct {
	text              string
	spec              *cron.SpecSchedule // nil for a fixed period
	shortest, longest time.Duration
}

// Every returns a schedule with a fixed period.
func Every(period time.Duration) Schedule {
	return Schedule{text: "@every " + human.Duration(period), shortest: period, longest: period}
}

// Parse reads a schedule. Its errors complete a sentence that starts with the text.
func Parse(text string) (Schedule, error) {
	fields := strings.Fields(text)
	if len(fields) > 0 && strings.EqualFold(fields[0], "@every") {
		period, err := human.ParseDuration(strings.Join(fields[1:], " "))
		if err == nil && period < time.Second {
			err = errors.New("is under a second")
		}
		if err != nil {
			return Schedule{}, fmt.Errorf("has a period that %w", err)
		}
		return Every(period), nil
	}
	spec, err := parseCron(fields)
	if err != nil {
		return Schedule{}, fmt.Errorf("is not a schedule (%s)", human.Clip(human.Text(err.Error()), 100))
	}
	s := Schedule{text: strings.Join(fields, " "), spec: spec}
	if s.shortest, s.longest = gaps(*spec, time.Now()); s.longest == 0 {
		return Schedule{}, errors.New("never fires")
	}
	return s, nil
}

func parseCron(fields []string) (*cron.SpecSchedule, error) {
	zone := ""
	if len(fields) > 0 && (strings.HasPrefix(fields[0], "TZ=") || strings.HasPrefix(fields[0], "CRON_TZ=")) {
		zone, fields = fields[0]+" ", fields[1:] // the parser panics without that space
	}
	if len(fields) == 5 {
		fields[4] = sundayAsZero(fields[4])
	}
	parsed, err := cron.ParseStandard(zone + strings.ToLower(strings.Join(fields, " ")))
	spec, ok := parsed.(*cron.SpecSchedule)
	if err == nil && !ok {
		err = errors.New("a period takes no time zone")
	}
	return spec, err
}

// sundayAsZero rewrites the weekday 7, which crontab accepts and the parser does not.
func sundayAsZero(field string) string {
	parts := strings.Split(field, ",")
	for i, part := range parts {
		days, step, stepped := strings.Cut(part, "/")
		from, toSunday := strings.CutSuffix(days, "-7")
		first, _ := strconv.Atoi(from)
		every, _ := strconv.Atoi(step)
		switch {
		case part == "7", part == "7-7":
			parts[i] = "0"
		case toSunday && !stepped:
			parts[i] = from + "-6,0"
		case toSunday && every > 0:
			if parts[i] = from + "-6/" + step; (7-first)%every == 0 {
				parts[i] += ",0"
			}
		}
	}
	return strings.Join(parts, ",")
}

// gaps measures a year of a cron schedule. Every hour that fires has the same
// minutes, so it is enough to walk the hours.
func gaps(spec cron.SpecSchedule, from time.Time) (shortest, longest time.Duration) {
	shortest = math.MaxInt64
	note := func(gap time.Duration) { shortest, longest = min(shortest, gap), max(longest, gap) }
	minutes := spec.Minute & (1<<60 - 1)
	if minutes == 0 || spec.Hour == 0 || spec.Month == 0 {
		return 0, 0
	}
	first := bits.TrailingZeros64(minutes)
	last := first
	for minute := first + 1; minute < 60; minute++ {
		if minutes>>minute&1 == 1 {
			note(time.Duration(minute-last) * time.Minute)
			last = minute
		}
	}
	spec.Minute = 1
	start := spec.Next(from)
	for hour := start; hour.Sub(start) < 367*human.Day; {
		next := spec.Next(hour.Add(time.Hour - time.Second))
		if hour.IsZero() || next.IsZero() {
			return 0, 0
		}
		note(next.Sub(hour) - time.Duration(last-first)*time.Minute)
		hour = next
	}
	return shortest, longest
}

func (s Schedule) String() string { return s.text }

// ShortestGap is the least time between two runs.
func (s Schedule) ShortestGap() time.Duration { return s.shortest }

// LongestGap is the most time between two runs.
func (s Schedule) LongestGap() time.Duration { return s.longest }

// Next returns the first run after now, given the previous run or the time of
// starting. The result keeps now's monotonic reading.
func (s Schedule) Next(previous, now time.Time) time.Time {
	if s.spec == nil {
		return previous.Add(now.Sub(previous).Truncate(s.longest) + s.longest)
	}
	// The two clocks drift, so the wall clock may show a moment before the run just made.
	const drift = 2 * time.Second
	return now.Add(s.spec.Next(now.Add(drift)).Sub(now))
}
