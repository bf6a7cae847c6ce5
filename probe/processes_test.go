package probe

import (
	"strings"
	"testing"
)

// FuzzKibField checks that no name a process gives itself changes its figures.
func FuzzKibField(f *testing.F) {
	f.Add("RssAnon:\t9 kB")
	f.Add("x\nRssAnon: 99999999999999999999 kB\n")
	f.Fuzz(func(t *testing.T, text string) {
		if n := kibField([]byte(text), "RssAnon"); n >= 1<<50 {
			t.Errorf("%d bytes would overflow a sum", n)
		}
		name := strings.ReplaceAll(text, "\n", `\n`) // as the kernel does
		if n := kibField([]byte("Name:\t"+name+"\nRssAnon:\t      12 kB\n"), "RssAnon"); n != 12<<10 {
			t.Errorf("%d bytes", n)
		}
	})
}
