package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"headroom/internal/agent"
	"headroom/internal/config"
	"headroom/internal/control"
	"headroom/internal/health"
	"headroom/internal/human"
	"headroom/internal/report"
	"headroom/pgcache"
)

func pgCommand(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pg",
		Short: "Look after PostgreSQL's shared_buffers",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(pgSetupCommand(c), pgStatusCommand(c), pgSnapshotCommand(c), pgPrewarmCommand(c))
	return cmd
}

func pgStatusCommand(c *cli) *cobra.Command {
	var (
		dsn string
		top uint
	)
	cmd := c.reporting(&cobra.Command{
		Use:   "status",
		Short: "Show what the pool holds, and how fast it turns over",
		Long: "Show what the pool holds, how fast it turns over, and the last snapshot.\n" +
			"Run as root or postgres on the server's host, it also shows each relation's share in the page cache.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := c.pgStatus(cmd.Context(), dsn, int(min(top, 1e6)))
			if err != nil {
				return err
			}
			if status.Error != "" {
				return c.showAndExit(1, status, func() { c.out.PostgresAway(status, time.Now()) })
			}
			pageCache := status.AddPageCache()
			return c.show(status, func() { c.out.PostgresStatus(status, pageCache) })
		},
	})
	cmd.Flags().StringVar(&dsn, "dsn", "", "connect with `DSN`, and leave the agent out of it")
	cmd.Flags().UintVar(&top, "top", 10, "list `N` relations")
	return cmd
}

// pgStatus asks the agent, which has the longer view. With none running, or for
// a user such as postgres who may not ask it, it looks for itself.
func (c *cli) pgStatus(ctx context.Context, dsn string, top int) (status pgcache.Status, err error) {
	if dsn == "" {
		err = c.askIfAlive(ctx, agent.PostgresStatusCommand, top, &status, nil)
		if !errors.Is(err, control.ErrNotRunning) && !errors.Is(err, fs.ErrPermission) {
			return status, err
		}
	}
	outsider := errors.Is(err, fs.ErrPermission)
	cfg, err := c.loadForPostgres()
	if errors.Is(err, fs.ErrPermission) {
		outsider = true
		cfg, err = config.Parse("", "[postgres]", config.WithoutSecrets)
	}
	if err != nil {
		return status, err
	}
	if dsn != "" {
		cfg.Postgres.Enabled, cfg.Postgres.DSN = true, dsn
	}
	status, err = lookAtPool(ctx, cfg, top)
	if status.Refused && dsn == "" && cfg.Postgres.DSN != "" { // peer authentication keeps postgres out of the agent's role
		if cfg.Postgres.DSN, err = pgcache.AsCaller(cfg.Postgres.DSN); err != nil {
			return status, err
		}
		if own, err := lookAtPool(ctx, cfg, top); err == nil && own.Error == "" {
			status = own
		}
	}
	if outsider && status.Snapshot == nil {
		status.SnapshotError = "only root and the agent's user can see the snapshots"
	}
	return status, err
}

func lookAtPool(ctx context.Context, cfg *config.Config, top int) (status pgcache.Status, err error) {
	err = agent.PostgresCommands(cfg).Call(ctx, agent.PostgresStatusCommand, top, &status, nil)
	return status, err
}

// loadForPostgres reads files of secrets only if the connection string is in one.
func (c *cli) loadForPostgres() (*config.Config, error) {
	cfg, err := c.load()
	if err == nil && cfg.Postgres.DSNUnread {
		return c.loadWithSecrets()
	}
	return cfg, err
}

func pgSnapshotCommand(c *cli) *cobra.Command {
	var force bool
	cmd := c.reporting(&cobra.Command{
		Use:   "snapshot",
		Short: "Record which blocks the pool holds",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var summary pgcache.Summary
			if err := c.pgWrite(cmd.Context(), agent.SnapshotCommand, force, &summary, nil); err != nil {
				return err
			}
			return c.show(summary, func() { c.out.Snapshot(summary) })
		},
	})
	cmd.Flags().BoolVar(&force, "force", false, "replace a warm snapshot even if the pool is cold")
	return cmd
}

func pgPrewarmCommand(c *cli) *cobra.Command {
	var wait string
	cmd := c.reporting(&cobra.Command{
		Use:   "prewarm",
		Short: "Load the last snapshot into the pool",
		Long: "Load the last snapshot into unused buffers, hottest first.\n" +
			"Exits 0 when done, and 1 if there is no snapshot, a database in it is not set up,\n" +
			"or the load was cut short by memory or an error.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			patience, err := human.ParseDuration(wait)
			if err != nil {
				return fmt.Errorf("--wait: %q %w", wait, err)
			}
			return c.pgPrewarm(cmd.Context(), patience)
		},
	})
	cmd.Flags().StringVar(&wait, "wait", "30s", "give a server that is starting this `DURATION` to answer")
	return cmd
}

func (c *cli) pgPrewarm(ctx context.Context, patience time.Duration) error {
	var result pgcache.Report
	terminal := report.New(os.Stderr)
	err := c.pgWrite(ctx, agent.PrewarmCommand, patience, &result, func(note json.RawMessage) {
		var progress pgcache.Report
		if json.Unmarshal(note, &progress) == nil {
			terminal.PrewarmProgress(progress)
		}
	})
	if terminal.EndProgress(); err != nil {
		return err
	}
	status := 0
	if result.Partial() {
		status = 1
	}
	return c.showAndExit(status, result, func() { c.out.Prewarm(result) })
}

// pgWrite has the agent run a command that writes state, or takes its place.
func (c *cli) pgWrite(ctx context.Context, command string, args, result any, progress func(json.RawMessage)) error {
	if err := c.askIfAlive(ctx, command, args, result, progress); !errors.Is(err, control.ErrNotRunning) {
		return err
	}
	cfg, err := c.loadForPostgres()
	if err != nil {
		return err
	}
	unlock, err := agent.Lock(cfg)
	if err != nil {
		return err
	}
	defer unlock()
	return agent.PostgresCommands(cfg).Call(ctx, command, args, result, progress)
}

// postgresChecks returns what adds a configured server's checks to a verdict.
// They are the running agent's if there is one, since they need minutes of history.
func (c *cli) postgresChecks(ctx context.Context, cfg *config.Config) (func(*health.Verdict), error) {
	if !cfg.Postgres.Enabled {
		return func(*health.Verdict) {}, nil
	}
	if s, err := c.status(ctx); err == nil && s.Postgres != nil {
		return func(v *health.Verdict) {
			v.Postgres = s.Postgres
			v.Add(s.Find(health.PostgresCheck))
			v.Add(s.Find(health.SharedBuffersCheck))
		}, nil
	}
	cfg, err := c.loadForPostgres()
	if err != nil {
		return nil, err
	}
	return agent.GlanceAtPostgres(ctx, cfg, time.Second), nil
}
