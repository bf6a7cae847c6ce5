package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"headroom/internal/agent"
	"headroom/internal/human"
)

func ackCommand(c *cli) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use:   "ack",
		Short: "Clear owed silence, once the host is healthy",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return c.change(cmd.Context(), agent.AckCommand, nil) },
	})
}

// change runs a command that alters the agent's state, and shows what it did.
func (c *cli) change(ctx context.Context, command string, args any) error {
	var message string
	if err := c.askOrDo(ctx, command, args, &message); err != nil {
		return err
	}
	return c.show(map[string]string{"message": message}, func() { fmt.Fprintln(c.out, human.Text(message)) })
}
