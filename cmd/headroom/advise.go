package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"headroom/internal/advice"
	"headroom/internal/agent"
	"headroom/internal/control"
)

func adviseCommand(c *cli) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use:   "advise",
		Short: "Say how to divide memory among the three caches",
		Long: "Say how to divide memory among the page cache, shared_buffers and the agent's cache,\n" +
			"from what the running agent has seen in the last day. Changes nothing.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var r advice.Report
			if err := c.askIfAlive(cmd.Context(), agent.AdviseCommand, nil, &r, nil); errors.Is(err, control.ErrNotRunning) {
				return fmt.Errorf("%w, so there is too little evidence; start it, and ask again after a day's traffic", control.ErrNotRunning)
			} else if err != nil {
				return err
			}
			return c.show(r, func() { c.out.Advice(r) })
		},
	})
}
