package httpcache

import (
	"iter"
	"net/http"
	"net/textproto"
	"strings"
	"time"
)

// maxSeconds stands for every larger number of seconds (RFC 9111 §1.2.2).
const maxSeconds = 1 << 31

// members yields the non-empty members of a comma-separated field, over all of its lines.
// A comma inside a quoted string separates nothing.
func members(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range lines {
			for line != "" {
				var member string
				member, line = cutMember(line)
				if member = textproto.TrimString(member); member != "" && !yield(member) {
					return
				}
			}
		}
	}
}

// cutMember splits line at its first comma outside quotes. A quote that never closes hides
// nothing, so that a malformed directive cannot swallow a "private" after it.
func cutMember(line string) (member, rest string) {
	quoted := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quoted:
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			return line[:i], line[i+1:]
		}
	}
	if quoted {
		member, rest, _ = strings.Cut(line, ",")
		return member, strings.ReplaceAll(rest, `"`, "")
	}
	return line, ""
}

// unquote removes the quotes around a directive's argument, if it has them.
func unquote(s string) string {
	if len(s) >= 2 && s[0] == '"' && s[len(s)-1] == '"' {
		return s[1 : len(s)-1]
	}
	return s
}

// parseDigits reads a string of nothing but digits, saturating at ceiling.
func parseDigits(s string, ceiling int64) (n int64, ok bool) {
	for _, c := range []byte(s) {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = min(n*10+int64(c-'0'), ceiling)
	}
	return n, s != ""
}

// parseSeconds reads delta-seconds. What it cannot read counts as zero.
func parseSeconds(s string) (time.Duration, bool) {
	n, ok := parseDigits(s, maxSeconds)
	return time.Duration(n) * time.Second, ok
}

// parseDate reads a field that holds a single HTTP date.
func parseDate(lines []string) (time.Time, bool) {
	if len(lines) != 1 {
		return time.Time{}, false
	}
	t, err := http.ParseTime(lines[0])
	return t, err == nil
}

// first is Header.Get for a name that is already canonical.
func first(h http.Header, name string) string {
	if lines := h[name]; len(lines) > 0 {
		return lines[0]
	}
	return ""
}

// connectionFields describe one hop, and are never stored (RFC 9111 §3.1).
var connectionFields = []string{
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authentication-Info",
	"Proxy-Authorization", "Proxy-Connection", "Te", "Transfer-Encoding", "Upgrade",
}

// cookieFields belong to the one client whose request produced them.
var cookieFields = []string{"Set-Cookie", "Set-Cookie2"}

// canonical returns h with every name in canonical form. A handler may assign to the map
// directly, and its h["set-cookie"] has to be noticed.
func canonical(h http.Header) http.Header {
	out := make(http.Header, len(h))
	for name, lines := range h {
		name = http.CanonicalHeaderKey(name)
		out[name] = append(out[name], lines...)
	}
	return out
}

// copyFields puts a response's fields into dst, which may hold some from outer middleware.
func copyFields(dst, src http.Header) {
	for name, lines := range src {
		if outer := dst[name]; outer != nil && (name == "Set-Cookie" || name == "Vary" || name == "Link") {
			lines = append(outer[:len(outer):len(outer)], lines...)
		}
		dst[name] = lines
	}
}
