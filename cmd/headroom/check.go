package main

import (
	"time"

	"github.com/spf13/cobra"

	"headroom/internal/agent"
	"headroom/internal/health"
	"headroom/probe"
)

const exitsAsPlugin = "Exits 0 if ok, 1 on a warning, 2 if unhealthy and 3 if unknown."

func checkCommand(c *cli) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use:         "check",
		Short:       "Judge this host now",
		Long:        "Judge this host from two readings a second apart. Needs no agent and sends nothing.\n" + exitsAsPlugin,
		Args:        cobra.NoArgs,
		Annotations: asPlugin,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := c.load()
			if err != nil {
				return err
			}
			var judge health.Judge
			prober := probe.New(cfg.Probe)
			noteIdleIgnores(cfg)
			judge.Step(&cfg.Health, 0, prober.Sample())
			second := time.After(time.Second)
			addServices := agent.GlanceAtServices(cmd.Context(), cfg)
			addPostgres, err := c.postgresChecks(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			<-second
			v := judge.Step(&cfg.Health, time.Second, prober.Sample())
			addPostgres(&v)
			addServices(&v)
			return c.showAndExit(v.State.ExitCode(), v, func() { c.out.Verdict(v) })
		},
	})
}
