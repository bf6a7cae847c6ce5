package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"headroom/internal/config"
	"headroom/internal/health"
	"headroom/internal/human"
	"headroom/probe"
)

// replayed is the last capture's verdict, and then every capture's.
type replayed struct {
	health.Verdict
	Steps []replayStep `json:"steps"`
}

type replayStep struct {
	Capture string `json:"capture"`
	health.Verdict
}

func replayCommand(c *cli) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use:         "replay DIR...",
		Short:       "Judge saved captures, in order",
		Long:        "Judge saved captures in order, as the agent would have. The result is the last one's.\n" + exitsAsPlugin,
		Args:        cobra.MinimumNArgs(1),
		Annotations: asPlugin,
		RunE: func(_ *cobra.Command, dirs []string) error {
			cfg, err := c.load()
			if err != nil {
				return err
			}
			r, err := replay(cfg, dirs)
			if err != nil {
				return err
			}
			return c.showAndExit(r.State.ExitCode(), r, func() {
				c.out.Verdict(r.Verdict)
				for i, step := range r.Steps[:len(r.Steps)-1] {
					if i == 0 {
						fmt.Fprintln(c.out, "\nBefore that:")
					}
					fmt.Fprintf(c.out, "  %s: ", human.Text(step.Capture))
					c.out.Headline(step.Verdict)
				}
			})
		},
	})
}

func replay(cfg *config.Config, dirs []string) (r replayed, err error) {
	var judge health.Judge
	var now, uptime time.Duration
	for _, dir := range dirs {
		if _, err := os.Stat(filepath.Join(dir, "proc")); err != nil {
			return r, fmt.Errorf("%s is not a capture: %w", dir, err)
		}
		saved := cfg.Probe
		saved.Root, saved.Saved = dir, true
		sample := probe.New(saved).Sample()
		if sample.Uptime.OK() && sample.Uptime.Value < uptime {
			fmt.Fprintf(os.Stderr, "%s has less uptime than the capture before it, so it is taken to follow a reboot\n", human.Text(dir))
		}
		if sample.Uptime.OK() {
			now, uptime = now+max(sample.Uptime.Value-uptime, 0), sample.Uptime.Value
		}
		r.Verdict = judge.Step(&cfg.Health, now, sample)
		r.Steps = append(r.Steps, replayStep{dir, r.Verdict})
	}
	return r, nil
}
