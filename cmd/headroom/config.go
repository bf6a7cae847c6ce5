package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"headroom/internal/agent"
	"headroom/internal/config"
	"headroom/internal/human"
)

func configCommand(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use: "config", Short: "Work with the configuration", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(c.reporting(&cobra.Command{
		Use:   "check [FILE]",
		Short: "Validate the configuration, and print the settings that the receiver needs",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				c.configPath = args[0]
			}
			return c.checkConfig()
		},
	}), configReloadCommand(c))
	return cmd
}

// configReloadCommand is the unit's ExecReload, which systemd runs without the
// service's credentials. So the secrets are left for the agent to check.
func configReloadCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: "Have the running agent adopt the configuration, or say why it cannot",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// During an upgrade this program is newer than the agent, and may refuse more.
			if _, err := c.load(); err != nil {
				return err
			}
			if err := c.askIfAlive(cmd.Context(), agent.ReloadCommand, nil, nil, nil); err != nil {
				return err
			}
			fmt.Fprintln(c.out, "the agent has reloaded its configuration")
			return nil
		},
	}
}

// configReport is the JSON of "config check".
type configReport struct {
	Valid         bool    `json:"valid"`
	Errors        string  `json:"errors,omitempty"`
	Provider      string  `json:"provider,omitempty"`
	PeriodSeconds float64 `json:"period_seconds,omitempty"`
	GraceSeconds  float64 `json:"grace_seconds,omitempty"`
	Advice        string  `json:"advice,omitempty"`
}

func (c *cli) checkConfig() error {
	cfg, err := c.loadWithSecrets()
	if err != nil {
		_ = c.show(configReport{Errors: err.Error()}, func() {}) // err is the one to return
		return err
	}
	noteIdleIgnores(cfg)
	r := configReport{Valid: true, Advice: agent.NobodyAlerted}
	if client := cfg.Heartbeat.Client(); client != nil {
		plan := client.Plan(cfg.Heartbeat.Timing)
		r.Provider, r.PeriodSeconds, r.GraceSeconds = string(plan.Provider), plan.Period.Seconds(), plan.Grace.Seconds()
		r.Advice = fmt.Sprintf("pings go to %s (%s); %s", client.Host(), plan.Provider, plan)
	}
	if client := cfg.WarningHeartbeat.Client(); client != nil {
		r.Advice += fmt.Sprintf(". The warning heartbeat goes to %s (%s); %s", client.Host(), client.Provider(), client.Plan(cfg.WarningHeartbeat.Timing))
	}
	return c.show(r, func() {
		fmt.Fprintf(c.out, "%s is valid\n%s\n", human.Text(cmp.Or(cfg.Path, "the default configuration")), human.Text(r.Advice))
	})
}

func noteIdleIgnores(cfg *config.Config) {
	for _, notice := range cfg.Probe.IdleIgnores() {
		fmt.Fprintln(os.Stderr, human.Text(notice))
	}
}
