package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"headroom/internal/agent"
)

func runCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the agent",
		Long:  "Run the agent in the foreground. SIGHUP reloads the configuration; SIGTERM and Ctrl-C stop it.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signal.Ignore(syscall.SIGPIPE) // a log that nobody reads must not end the agent
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			cfg, err := c.loadWithSecrets()
			if err != nil {
				return err
			}
			return agent.Run(cmd.Context(), cfg, agent.Options{
				Version: currentVersion(), Log: os.Stderr, Reload: hangups, Load: c.loadWithSecrets,
			})
		},
	}
}
