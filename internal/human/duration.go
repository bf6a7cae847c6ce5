package human

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Day is 24 hours.
const Day = 24 * time.Hour

const longestDuration = 100 * 365 * Day

// Duration formats a span in its two largest units: "250ms", "1.5s", "2m30s", "3d4h".
func Duration(d time.Duration) string {
	pair := func(large time.Duration, largeName string, small time.Duration, smallName string) string {
		d = d.Round(small)
		if d%large == 0 {
			return fmt.Sprintf("%d%s", d/large, largeName)
		}
		return fmt.Sprintf("%d%s%d%s", d/large, largeName, d%large/small, smallName)
	}
	switch {
	case d < time.Second:
		return max(d, 0).Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d.Round(time.Second) < time.Minute:
		return d.Round(time.Second).String()
	case d < time.Hour:
		return pair(time.Minute, "m", time.Second, "s")
	case d < 2*Day:
		return pair(time.Hour, "h", time.Minute, "m")
	}
	return pair(Day, "d", time.Hour, "h")
}

// ParseDuration reads a span such as "30s", "1h30m", "5 min" or "2 days".
func ParseDuration(text string) (time.Duration, error) {
	var total float64
	for rest := strings.TrimSpace(text); ; {
		value, tail, err := split(rest)
		if err != nil {
			return 0, err
		}
		rest = strings.TrimLeftFunc(tail, unicode.IsLetter)
		unit := timeUnit(tail[:len(tail)-len(rest)])
		if unit == 0 {
			return 0, errors.New("is not in ms, s, m, h, d or w")
		}
		if total += value * float64(unit); total > float64(longestDuration) {
			return 0, errors.New("is too long")
		}
		if rest == "" {
			return time.Duration(total + 0.5), nil
		}
	}
}

func timeUnit(name string) time.Duration {
	switch name {
	case "ms", "msec", "millisecond", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return Day
	case "w", "week", "weeks":
		return 7 * Day
	}
	return 0
}
