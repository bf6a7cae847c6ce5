// Package resptest writes Redis requests, for the tests of those that read them.
package resptest

import (
	"fmt"
	"strings"
)

// Encode returns a request as a client sends it.
func Encode(args ...string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "*%d\r\n", len(args))
	for _, arg := range args {
		fmt.Fprintf(&b, "$%d\r\n%s\r\n", len(arg), arg)
	}
	return b.String()
}
