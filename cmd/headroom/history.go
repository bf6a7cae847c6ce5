package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"headroom/internal/agent"
	"headroom/internal/config"
	"headroom/internal/control"
	"headroom/internal/history"
	"headroom/internal/human"
	"headroom/internal/why"
	"headroom/probe"
)

// flushPatience is all that a frozen agent may delay the reading of its history.
const flushPatience = 2 * time.Second

func historyCommand(c *cli) *cobra.Command {
	var since string
	var csv bool
	cmd := c.reporting(&cobra.Command{
		Use:   "history",
		Short: "Plot memory, pressure, disk, hit ratios, pings and incidents",
		Long:  "Plot or export up to 30 days of the agent's record. Each interval keeps its worst value. Works while the agent is down.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			span, err := human.ParseDuration(since)
			if err == nil && span < time.Second {
				err = errors.New("is under a second")
			}
			if err != nil {
				return fmt.Errorf(`--since %q %w; write a span such as "90m", "24h" or "7d"`, since, err)
			}
			now := time.Now()
			from := now.Add(-span)
			log, err := c.readHistory(cmd.Context(), from)
			if err != nil {
				return err
			}
			if !csv && !c.json {
				incidents := slices.DeleteFunc(why.Incidents(log.Events), func(i why.Incident) bool { return i.At.Before(from) })
				c.out.History(log.Points, incidents, from, time.Now())
				return nil
			}
			log.Events = slices.DeleteFunc(log.Events, func(e history.Event) bool { return e.At.Before(from) })
			if csv {
				return log.WriteCSV(c.out)
			}
			return log.WriteJSON(c.out)
		},
	})
	cmd.Flags().StringVar(&since, "since", "24h", "go back this `SPAN`, such as 90m or 7d")
	cmd.Flags().BoolVar(&csv, "csv", false, "print CSV")
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	return cmd
}

// readHistory reads the history up to this moment. If no agent is adding to it,
// a last event says so.
func (c *cli) readHistory(ctx context.Context, from time.Time) (*history.Log, error) {
	cfg, err := c.load()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, flushPatience)
	defer cancel()
	var unwritten agent.Unwritten
	unanswered := c.ask(ctx, agent.FlushCommand, nil, &unwritten)
	log, err := c.openHistory(cfg, from)
	if err != nil && len(unwritten.Events) == 0 {
		return nil, err
	}
	if log = cmp.Or(log, &history.Log{}); errors.Is(unanswered, context.DeadlineExceeded) {
		fmt.Fprintln(os.Stderr, "the agent or its disk does not answer, so the history may lack its latest records")
	}
	log.Append(unwritten.Points, unwritten.Events)
	if errors.Is(unanswered, control.ErrNotRunning) && !log.Tail.At.IsZero() {
		e := history.Event{
			At: time.Now().Truncate(time.Second), Kind: history.NotRunning,
			Message: "the agent is not running", Boot: probe.New(cfg.Probe).BootID(),
		}
		if !e.NoteAbsence(log.Tail) {
			e.Absence = &history.Absence{Since: log.Tail.At, Clean: true}
		}
		log.Append(nil, []history.Event{e})
	}
	return log, nil
}

// openHistory points a user who has no history of their own at the service's.
func (c *cli) openHistory(cfg *config.Config, from time.Time) (*history.Log, error) {
	log, err := history.Read(history.Path(cfg.StateDir), from)
	if errors.Is(err, fs.ErrNotExist) && c.configPath == "" {
		log, err = history.Read(history.Path(config.SystemStateDir), from)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf(`there is no history in %s; the agent keeps one while it runs, so start it with "systemctl start headroom" or "headroom run"`, cfg.StateDir)
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("%w; run this with sudo", err)
	}
	return log, err
}
