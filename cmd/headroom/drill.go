package main

import (
	"github.com/spf13/cobra"

	"headroom/internal/agent"
)

func drillCommand(c *cli) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use:   "drill",
		Short: "Rehearse an incident, to prove that the alert arrives",
		Long:  "Act as an incident would: send the failure signal if on_unhealthy is \"report\",\nand otherwise fall silent until the receiver has noticed.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return c.deliver(cmd.Context(), agent.DrillCommand) },
	})
}
