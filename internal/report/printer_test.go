package report

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestJSONKeepsANameWholeAndHarmless(t *testing.T) {
	const hidden = "\x1b\x7f\u009b\u202e\U000e0041"
	const name = "naïve \\" + hidden
	var out strings.Builder
	var back string
	if err := New(&out).JSON(name); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != name || strings.ContainsAny(out.String(), hidden) {
		t.Errorf("%q reads as %q: %v", out.String(), back, err)
	}
}
