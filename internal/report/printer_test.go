package report

import (
	"encoding/json"
	"strings"
	"testing"

	"headroom/internal/health"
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

func TestStatesShareAColumn(t *testing.T) {
	var out strings.Builder
	New(&out).Checks([]health.Check{{Name: "disk", State: health.OK}, {Name: "cache_thrashing", State: health.OK}, {Name: "service:postgresql", State: health.OK}})
	for line := range strings.Lines(out.String()) {
		if strings.Index(line, " ok") != len("service:postgresql") {
			t.Errorf("%q", line)
		}
	}
}
