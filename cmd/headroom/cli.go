package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"headroom/internal/agent"
	"headroom/internal/config"
	"headroom/internal/control"
	"headroom/internal/report"
)

// cli is what all subcommands share.
type cli struct {
	configPath string
	json       bool
	out        *report.Printer
}

func newCLI() *cli { return &cli{out: report.New(os.Stdout)} }

// reporting gives a command the --json flag.
func (c *cli) reporting(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&c.json, "json", false, "print JSON")
	return cmd
}

// show prints value as JSON if that was asked for, and calls forPeople if not.
func (c *cli) show(value any, forPeople func()) error {
	if c.json {
		return c.out.JSON(value)
	}
	forPeople()
	return nil
}

// showAndExit is show for a command whose result sets its exit status.
func (c *cli) showAndExit(status int, value any, forPeople func()) error {
	if err := c.show(value, forPeople); err != nil {
		return err
	}
	return exitStatus(status)
}

// load reads the configuration, but no file of secrets.
func (c *cli) load() (*config.Config, error) { return config.Load(c.configPath, config.WithoutSecrets) }

// loadWithSecrets also warns of a secret in the service's file, which is
// installed for all to read.
func (c *cli) loadWithSecrets() (*config.Config, error) {
	cfg, err := config.Load(c.configPath, config.WithSecrets)
	if err != nil || !cfg.HoldsSecret || !c.readsServiceConfig() {
		return cfg, err
	}
	if info, err := os.Stat(config.DefaultPath); err == nil && info.Mode()&0o004 != 0 {
		fmt.Fprintf(os.Stderr, "every user can read the secret in %[1]s; move it to a file of its own, or run: "+
			"sudo chgrp headroom %[1]s && sudo chmod 640 %[1]s\n", config.DefaultPath)
	}
	return cfg, nil
}

// ask sends a command to the running agent. A user who has none of their own is
// pointed at the service's, to learn which permission they lack.
func (c *cli) ask(ctx context.Context, command string, args, result any) error {
	return c.askWatching(ctx, command, args, result, nil)
}

// askWatching is ask for a command that sends progress notes.
func (c *cli) askWatching(ctx context.Context, command string, args, result any, progress func(json.RawMessage)) error {
	stateDir, runtimeDir, err := config.Locate(c.configPath)
	if err != nil {
		return err
	}
	running := agent.Running(stateDir)
	err = control.Client{Dir: runtimeDir}.Call(ctx, command, args, result, progress)
	switch {
	case !errors.Is(err, control.ErrNotRunning):
	case running && agent.Running(stateDir): // and so neither starting nor stopping
		return fmt.Errorf("the agent is running but cannot be reached, since it has no socket in %s; see its log, mend runtime_dir and restart it", runtimeDir)
	case c.readsServiceConfig():
		return control.Client{Dir: config.SystemRuntimeDir}.Call(ctx, command, args, result, progress)
	}
	return err
}

// readsServiceConfig reports whether the configuration is the service's, however it is named.
func (c *cli) readsServiceConfig() bool {
	named, err1 := os.Stat(c.configPath)
	service, err2 := os.Stat(config.DefaultPath)
	return c.configPath == "" || err1 == nil && err2 == nil && os.SameFile(named, service)
}

// askIfAlive is ask for a command that may rightly take long. It would wait for
// ever on an agent that is stopped or hung, so the quick status goes first.
func (c *cli) askIfAlive(ctx context.Context, command string, args, result any, progress func(json.RawMessage)) error {
	if _, err := c.status(ctx); err != nil {
		return err
	}
	return c.askWatching(ctx, command, args, result, progress)
}

// noURL is cobra.NoArgs for a command that might be given the ping URL, which that would echo.
func noURL(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return fmt.Errorf(`%q takes no arguments; the URL is a secret, so "headroom init" reads it from a prompt or standard input`, cmd.CommandPath())
}

// askOrDo is askIfAlive, but with no agent running it does the work in this process.
func (c *cli) askOrDo(ctx context.Context, command string, args, result any) error {
	if err := c.askIfAlive(ctx, command, args, result, nil); !errors.Is(err, control.ErrNotRunning) {
		return err
	}
	cfg, err := c.loadWithSecrets()
	if err != nil {
		return err
	}
	return agent.Standalone(ctx, cfg, func(local control.Caller) error { return local.Call(ctx, command, args, result, nil) })
}
