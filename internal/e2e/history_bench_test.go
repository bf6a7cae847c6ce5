package e2e

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"headroom/internal/consumers"
	"headroom/internal/health"
	"headroom/internal/history"
)

// fullHistory fills every slot of a history, and returns its configuration file.
func fullHistory(b *testing.B) string {
	const points = 33 * 24 * 360
	dir := b.TempDir()
	w, _ := history.NewWriter(history.Path(dir))
	holders := &consumers.Holders{List: slices.Repeat([]consumers.Holder{{Name: "postgresql@15-main.service", Bytes: 1 << 27, Gained: 1 << 20}}, 10)}
	for n := range points {
		p := history.Point{At: time.Now().Add(time.Duration(n-points) * history.FineSpan), Span: history.FineSpan, State: health.OK}
		for s := range history.PingsAccepted {
			p.Add(s, 0.6+0.3*math.Sin(float64(n)/3000+float64(s)))
		}
		if w.AddPoint(p); n%250 == 0 {
			message := strings.Repeat("a message ", 20)
			w.AddEvent(history.Passing, history.Event{At: p.At, Kind: "changed", Cause: "memory", Message: message})
			w.AddEvent(history.Lasting, history.Event{At: p.At, Kind: "incident", Cause: "memory", Message: message, Holders: holders})
		}
	}
	config := filepath.Join(dir, "agent.toml")
	if err := w.Close(); err != nil {
		b.Fatal(err)
	}
	if err := os.WriteFile(config, []byte("state_dir = \".\"\n"), 0o600); err != nil {
		b.Fatal(err)
	}
	return config
}

// BenchmarkHistory times the whole program, from its start to its exit.
func BenchmarkHistory(b *testing.B) {
	config := fullHistory(b)
	for _, command := range []string{"history --since 30d", "history", "why", "history --since 30d --json", "history --since 30d --csv"} {
		b.Run(command, func(b *testing.B) {
			for b.Loop() {
				if err := exec.Command(binary, append(strings.Fields(command), "--config", config)...).Run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
