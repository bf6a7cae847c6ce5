package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"headroom/internal/agent"
	"headroom/internal/human"
)

func maintenanceCommand(c *cli) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use:   "maintenance DURATION|off",
		Short: "Excuse breaches during planned work",
		Long: "Keep pinging through breaches, freezes and reboots for up to " + human.Duration(agent.LongestMaintenance) +
			".\nThe receiver still alerts if the host stays down past its deadline.",
		Example: "  headroom maintenance 30m\n  headroom maintenance off",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			text := strings.Join(args, " ")
			span, err := human.ParseDuration(text)
			if err != nil && text != "off" && text != "0" {
				return fmt.Errorf("%q %w; write, for example, 30m or off", text, err)
			}
			return c.change(cmd.Context(), agent.MaintenanceCommand, span)
		},
	})
}
