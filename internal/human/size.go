// Package human reads and writes quantities and text the way people do. It
// knows nothing of where they come from.
package human

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
)

// Sizes, in bytes.
const (
	KiB = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
	PiB
)

// ErrNoUnit reports a bare number where a quantity is needed.
var ErrNoUnit = errors.New("has no unit")

// Bytes formats a size to three significant digits: "46.4 MiB".
func Bytes[N ~int | ~int64 | ~uint64 | ~float64](n N) string {
	value := float64(n)
	if value < 0 {
		return "-" + Bytes(-value)
	}
	unit := "B"
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB", "PiB"} {
		if value < KiB {
			break
		}
		value, unit = value/KiB, next
	}
	return digits(value) + " " + unit
}

// Percent formats a fraction: 0.0975 is "9.75%".
func Percent(fraction float64) string { return digits(100*fraction) + "%" }

// digits keeps three significant digits, two decimals at most, and no trailing zeros.
func digits(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	decimals := 1
	if value < 10 {
		decimals = 2
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', decimals, 64), "0"), ".")
}

// ParseBytes reads a size such as "48MiB", "64mb" or "1.5 G". Every unit is a
// power of 1024, as "MB" is to PostgreSQL and Redis.
func ParseBytes(text string) (uint64, error) {
	value, unit, err := split(text)
	if err != nil {
		return 0, err
	}
	scale := 1.0
	if unit != "b" && unit != "byte" && unit != "bytes" {
		power := strings.IndexByte("kmgt", unit[0])
		if rest := unit[1:]; power < 0 || rest != "" && rest != "b" && rest != "i" && rest != "ib" {
			return 0, errors.New("is not in B, KiB, MiB, GiB or TiB")
		}
		scale = float64(uint64(KiB) << (10 * power))
	}
	if value*scale > PiB {
		return 0, errors.New("is too large")
	}
	return uint64(value * scale), nil
}

// ParsePercent reads "10%" or "10 %" as the fraction 0.1.
func ParsePercent(text string) (float64, error) {
	value, unit, err := split(text)
	if err == nil && unit != "%" {
		err = errors.New("is not a percentage")
	}
	return value / 100, err
}

// split parts a quantity into its number and its lower-case unit.
func split(text string) (value float64, unit string, err error) {
	text = strings.TrimSpace(text)
	unit = strings.TrimLeft(text, "0123456789.")
	switch value, err = strconv.ParseFloat(text[:len(text)-len(unit)], 64); {
	case strings.HasPrefix(text, "-"):
		return 0, "", errors.New("is negative")
	case err != nil:
		return 0, "", errors.New("does not start with a number")
	case strings.HasPrefix(unit, ","):
		return 0, "", errors.New("has a comma, which could mark decimals or thousands")
	case unit == "":
		return 0, "", ErrNoUnit
	}
	return value, strings.ToLower(strings.TrimLeftFunc(unit, unicode.IsSpace)), nil
}
