package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"headroom/internal/agent"
	"headroom/internal/control"
)

// statusPatience is far longer than a live agent takes.
const statusPatience = 5 * time.Second

func statusCommand(c *cli) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use:         "status",
		Short:       "Show the running agent's verdict and pings",
		Long:        "Show the running agent's verdict, its last and next ping, and any silence that it owes.\n" + exitsAsPlugin,
		Args:        cobra.NoArgs,
		Annotations: asPlugin,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := c.status(cmd.Context())
			if err != nil {
				return err
			}
			return c.showAndExit(s.State.ExitCode(), s, func() { c.out.Status(s) })
		},
	})
}

func (c *cli) status(ctx context.Context) (s agent.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	switch err = c.ask(ctx, agent.StatusCommand, nil, &s); {
	case errors.Is(err, control.ErrNotRunning):
		err = fmt.Errorf(`%w, so no pings are sent; start it with "systemctl start headroom" or "headroom run"`, err)
	case errors.Is(err, context.DeadlineExceeded):
		err = errors.New("the agent does not answer, so no pings are sent; restart it")
	}
	return s, err
}
