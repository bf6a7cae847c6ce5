package human

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text makes outside text safe for one line of a terminal or a log: control
// and direction characters become their Go escapes, and invalid UTF-8 becomes U+FFFD.
func Text(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return s
	}
	var safe strings.Builder
	for _, r := range s {
		if strconv.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// Clip shortens s to at most limit bytes of valid UTF-8, ending in "..." if it cut anything.
func Clip(s string, limit int) string {
	const mark = "..."
	if s = strings.ToValidUTF8(s, string(utf8.RuneError)); len(s) <= limit {
		return s
	}
	if limit < len(mark) {
		return ""
	}
	return strings.ToValidUTF8(s[:limit-len(mark)], "") + mark
}

// Count gives a number with its noun: "1 process", "3 processes".
func Count[N ~int | ~int64 | ~uint64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.FormatInt(int64(n), 10) + " " + many
}
