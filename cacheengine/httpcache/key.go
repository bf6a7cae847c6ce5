package httpcache

import (
	"crypto/sha256"
	"encoding/binary"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// digest names a stored response. Clients choose what goes into it, so the hash has to resist
// collisions; it also keeps URLs of any length to 32 bytes.
type digest [sha256.Size]byte

// digestOf hashes parts with their lengths, so that no two lists read alike.
func digestOf(parts ...string) digest {
	buf := make([]byte, 0, 512)
	for _, part := range parts {
		buf = append(binary.AppendUvarint(buf, uint64(len(part))), part...)
	}
	return sha256.Sum256(buf)
}

// primaryKey covers the target as the wrapped handler sees it. That includes the fields by which
// a proxy in front passes on the scheme and host, since handlers build links from them.
// Only responses to GET are stored.
func primaryKey(r *http.Request) digest {
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	return digestOf(http.MethodGet, scheme, r.Host, r.URL.RequestURI(),
		strings.Join(r.Header["X-Forwarded-Proto"], ","), strings.Join(r.Header["X-Forwarded-Host"], ","))
}

// variantKey adds the request's values for the fields that Vary names.
func variantKey(primary digest, vary []string, request http.Header) digest {
	parts := []string{string(primary[:])}
	for _, name := range vary {
		parts = append(parts, name, selectingValue(name, request[name]))
	}
	return digestOf(parts...)
}

// resourceTag is shared by everything stored for one resource, however its host was spelt.
func resourceTag(host string, target *url.URL) string {
	return "httpcache " + plainHost(host) + target.RequestURI()
}

func plainHost(host string) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(host, ":80"), ":443"))
}

// parseVary returns the field names in order, or false if no request can be known to match.
func parseVary(lines []string) (names []string, ok bool) {
	for member := range members(lines) {
		if strings.ContainsAny(member, "* \t;\"") {
			return nil, false
		}
		names = append(names, http.CanonicalHeaderKey(member))
	}
	slices.Sort(names)
	return slices.Compact(names), true
}

// selectingValue normalises a request field in ways that keep its meaning (RFC 9111 §4.1).
// Only fields known to be lists are touched: elsewhere a space or a capital may matter.
func selectingValue(name string, lines []string) string {
	if len(lines) == 0 {
		return "" // differs from an empty field, which gets the mark below
	}
	switch name {
	case "Accept-Encoding", "Accept-Language", "Accept-Charset":
		return "=" + strings.ToLower(strings.Join(slices.Collect(members(lines)), ","))
	case "Accept":
		return "=" + strings.Join(slices.Collect(members(lines)), ",")
	case "Cookie", "Authorization":
		return "=" + strings.Join(lines, "\n")
	}
	return "=" + strings.Join(lines, ", ")
}
