package human

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestAmountsAsPeopleTypeThem(t *testing.T) {
	const whole = 1000 * MiB
	for text, want := range map[string]uint64{
		"64MiB": 64 * MiB, "64mb": 64 * MiB, " 64 M ": 64 * MiB, "64\u00a0Mi": 64 * MiB, "1.5G": 1536 * MiB,
		"512 bytes": 512, "10%": 100 * MiB, "10 %": 100 * MiB, "2.5%": 25 * MiB,
	} {
		if got, err := ParseAmount(text); err != nil || got.Of(whole) != want {
			t.Errorf("%q = %d, %v; want %d", text, got.Of(whole), err, want)
		}
	}
	for text, want := range map[string]string{
		"64": "no unit", "-1MiB": "negative", "1,5G": "comma", "nan%": "number", "": "number",
		"5 parsecs": "not in B", "9999999TiB": "too large", "10%%": "percentage", "1e3MB": "not in B",
	} {
		if _, err := ParseAmount(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %q", text, err, want)
		}
	}
}

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30s": 30 * time.Second, "5 Min": 5 * time.Minute, "1h 30m": 90 * time.Minute,
		"2 days": 2 * Day, "0.1s": 100 * time.Millisecond, "0s": 0,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%q = %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"60", "1h30", "-5s", "1 month", "999999w", ""} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q = %v", text, got)
		}
	}
}

func TestFormatting(t *testing.T) {
	for _, c := range [][2]string{
		{Bytes(0), "0 B"}, {Bytes(475108 * KiB), "464 MiB"}, {Bytes(47510 * KiB), "46.4 MiB"},
		{Bytes(10 * MiB), "10 MiB"}, {Bytes(-2 * KiB), "-2 KiB"}, {Percent(0.0975), "9.75%"},
		{Duration(150 * time.Second), "2m30s"}, {Duration(59900 * time.Millisecond), "1m"},
		{Duration(76 * time.Hour), "3d4h"}, {Duration(-time.Second), "0s"},
		{Text("é\x1b[2J\n\u202e\xff"), `é\x1b[2J\n\u202e` + "\ufffd"}, {Clip("aééé", 5), "a..."},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func FuzzQuantities(f *testing.F) {
	for _, seed := range []string{"64mb", "10 %", "1h 30m", "1,5G", "\xff\x1b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := ParseAmount(text); err == nil && (a.Fraction < 0 || a.Bytes > PiB) {
			t.Errorf("amount %+v", a)
		}
		if d, err := ParseDuration(text); err == nil && d < 0 {
			t.Errorf("duration %v", d)
		}
		if clipped := Clip(Text(text), 9); len(clipped) > 9 || !utf8.ValidString(clipped) || strings.ContainsAny(clipped, "\x1b\n\r") {
			t.Errorf("text %q", clipped)
		}
	})
}
