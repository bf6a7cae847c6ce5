//go:build integration

package server

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// TestRecipesWithRealClients puts each recipe of docs/origin.md into its driver. The test holds a
// lease on "held", so the recipe has to wait, and one on the stale "old", so it is served stale.
func TestRecipesWithRealClients(t *testing.T) {
	doc, err := os.ReadFile("../../docs/origin.md")
	must(t, err)
	for language, run := range map[string]struct{ program, driver string }{
		"python": {"python3", "driver.py"}, "js": {"node", "driver.cjs"}, "php": {"php", "driver.php"},
	} {
		t.Run(language, func(t *testing.T) {
			recipe := string(regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(doc)[1])
			if lines := strings.Count(strings.ReplaceAll(recipe, "\n\n", "\n"), "\n"); lines > 10 {
				t.Errorf("the recipe has %d lines", lines)
			}
			driver, err := os.ReadFile(filepath.Join("testdata", "recipes", run.driver))
			must(t, err)
			script := filepath.Join(t.TempDir(), run.driver)
			must(t, os.WriteFile(script, regexp.MustCompile(`(?m)^.*RECIPE$`).ReplaceAllLiteral(driver, []byte(recipe)), 0o600))

			f := start(t, Config{})
			c := f.dial()
			c.load("old", "stale 1 STALE 60000")
			f.millis.Add(1)
			c.lease("old")
			token, misses := c.lease("held"), f.cache.Stats().Misses

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var out strings.Builder
			cmd := exec.CommandContext(ctx, run.program, script, f.path)
			cmd.Stdout, cmd.Stderr = &out, os.Stderr
			must(t, cmd.Start())
			eventually(t, "the recipe waits", func() bool { return f.cache.Stats().Misses > misses+2 })
			c.check("LEASE.SET held "+token+" awaited 60000", ":1")
			if err := cmd.Wait(); err != nil || out.String() != "awaited stale é1 é1 é2 é3\n" {
				t.Errorf("%v: it printed %q", err, out.String())
			}
		})
	}
}
