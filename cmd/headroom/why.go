package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"headroom/internal/human"
	"headroom/internal/why"
)

// explained lists every incident, latest first, and explains one if there is any.
type explained struct {
	Incidents   []why.Incident   `json:"incidents"`
	Explanation *why.Explanation `json:"explanation,omitempty"`
}

func whyCommand(c *cli) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use:   "why [N]",
		Short: "List recent incidents, and explain the latest",
		Long:  "List recent incidents and silences, and explain the latest, or number N of the list. Works while the agent is down.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log, err := c.readHistory(cmd.Context(), time.Time{})
			if err != nil {
				return err
			}
			result, number, now := explained{Incidents: why.Incidents(log.Events)}, 1, time.Now()
			if len(args) > 0 {
				if number, err = strconv.Atoi(args[0]); err != nil || number < 1 || number > len(result.Incidents) {
					return fmt.Errorf("there is no incident %q: the history has %s, and the latest is number 1",
						args[0], human.Count(len(result.Incidents), "incident", "incidents"))
				}
			}
			if len(result.Incidents) > 0 {
				result.Explanation = why.Explain(log, result.Incidents[number-1], now)
			}
			return c.show(result, func() {
				if result.Explanation == nil {
					c.out.NoIncidents(log.Points, now)
					return
				}
				if len(result.Incidents) > 1 {
					c.out.Incidents(result.Incidents)
					fmt.Fprintln(c.out)
				}
				c.out.Explanation(result.Explanation, now)
			})
		},
	})
}
