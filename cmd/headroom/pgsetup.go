package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"headroom/internal/human"
	"headroom/pgcache"
)

func pgSetupCommand(c *cli) *cobra.Command {
	var (
		setup            pgcache.Setup
		dsn              string
		apply, printOnly bool
	)
	cmd := c.reporting(&cobra.Command{
		Use:   "setup [DATABASE...]",
		Short: "Print or apply the SQL for a least-privilege role",
		Long: "Print the SQL that lets the agent read and prewarm the pool, and nothing else.\n" +
			"--apply runs it as a superuser in every database, or those named, and is safe to repeat.\n" +
			"--remove undoes it. Both act on the server in the agent's configuration, if it names one,\n" +
			"and log in as you or as PGUSER.",
		Example: "  sudo -u postgres headroom pg setup --apply",
		RunE: func(cmd *cobra.Command, databases []string) error {
			if setup.Databases = databases; apply || setup.Remove && !printOnly {
				return c.pgSetup(cmd.Context(), dsn, setup)
			}
			sql, err := setup.SQL()
			if err != nil {
				return err
			}
			return c.show(map[string]string{"sql": sql}, func() { fmt.Fprint(c.out, sql) })
		},
	})
	cmd.Flags().BoolVar(&apply, "apply", false, "run the SQL instead of printing it")
	cmd.Flags().BoolVar(&setup.Remove, "remove", false, "undo set-up")
	cmd.Flags().BoolVar(&printOnly, "print", false, "with --remove, print its SQL instead of running it")
	cmd.Flags().StringVar(&dsn, "dsn", "", "connect as a superuser with `DSN` (default: the agent's server, as you)")
	cmd.Flags().StringVar(&setup.Role, "role", pgcache.DefaultRole, "the `NAME` that the agent logs in with")
	cmd.MarkFlagsMutuallyExclusive("apply", "print")
	return cmd
}

func (c *cli) pgSetup(ctx context.Context, dsn string, setup pgcache.Setup) error {
	type outcome struct {
		Database string `json:"database"`
		Error    string `json:"error,omitempty"`
	}
	var (
		outcomes []outcome
		status   int
		success  = "is set up"
	)
	if setup.Remove {
		success = "has nothing of Headroom's left"
	}
	dsn, err := c.adminDSN(dsn)
	if err != nil {
		return err
	}
	err = pgcache.Open(pgcache.Config{DSN: dsn}).Setup(ctx, setup, func(database string, err error) {
		o, line := outcome{Database: database}, success
		if err != nil {
			o.Error, status = pgcache.Describe(err), 1
			line = "is unchanged: " + o.Error
		}
		if outcomes = append(outcomes, o); !c.json {
			fmt.Fprintf(c.out, "database \"%s\" %s\n", human.Text(database), line)
		}
	})
	if err != nil {
		return errors.New(pgcache.Describe(err))
	}
	return c.showAndExit(status, map[string]any{"databases": outcomes}, func() {})
}

// adminDSN says where set-up acts. It does not guess at a configuration that it
// cannot read: the default server may be another.
func (c *cli) adminDSN(given string) (string, error) {
	if given != "" {
		return given, nil
	}
	cfg, err := c.loadForPostgres()
	if err != nil {
		return "", fmt.Errorf("%w\nthe agent's server is therefore not known; name it, as in: --dsn host=/run/postgresql", err)
	}
	if cfg.Postgres.DSN == "" {
		return "", nil
	}
	return pgcache.AsCaller(cfg.Postgres.DSN)
}
