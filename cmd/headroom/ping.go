package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"headroom/internal/agent"
	"headroom/internal/human"
)

func pingCommand(c *cli) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use:   "ping",
		Short: "Send one ping, if the host is healthy",
		Long: "Check the host, then send one ping if it is healthy and no silence is owed.\n" +
			"Exits 0 if the receiver accepted it, 2 if it was withheld and 1 otherwise.",
		Args: noURL,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.deliver(cmd.Context(), agent.PingCommand) },
	})
}

// deliver runs a command that reaches the receiver, and shows how that went.
func (c *cli) deliver(ctx context.Context, command string) error {
	var d agent.Delivery
	if err := c.askOrDo(ctx, command, nil, &d); err != nil {
		return err
	}
	status := 1
	if d.Accepted {
		status = 0
	} else if d.Withheld {
		status = 2
	}
	return c.showAndExit(status, d, func() {
		fmt.Fprintln(c.out, human.Text(d.Message))
		if d.Advice != "" {
			fmt.Fprintln(c.out, d.Advice)
		}
	})
}
