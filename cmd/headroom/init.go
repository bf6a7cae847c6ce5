package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"headroom/heartbeat"
	"headroom/internal/agent"
	"headroom/internal/config"
	"headroom/internal/control"
	"headroom/internal/human"
)

// longestInput is far above a URL and a token.
const longestInput = 16 * human.KiB

func initCommand(c *cli) *cobra.Command {
	var setup config.Setup
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Store the heartbeat URL, and write a first configuration",
		Long: "Take the ping URL from a prompt or standard input (for Gatus, the token on a second line),\n" +
			"keep it in a private file, and add it to the configuration. If the agent is running,\n" +
			"reload it and verify a ping.",
		Args: noURL,
		RunE: func(cmd *cobra.Command, _ []string) error {
			setup.Path = cmp.Or(c.configPath, config.DefaultPath)
			err := c.initialise(cmd.Context(), setup)
			if errors.Is(err, fs.ErrPermission) {
				err = fmt.Errorf("%w; run this with sudo, or name a file of your own with --config", err)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&setup.Replace, "force", false, "replace a URL that is already configured")
	cmd.Flags().StringVar((*string)(&setup.Receiver.Provider), "provider", "", "the receiver's `KIND`, if its URL does not tell")
	return cmd
}

func (c *cli) initialise(ctx context.Context, setup config.Setup) error {
	if err := setup.Check(); err != nil {
		return err
	}
	input := bufio.NewReader(io.LimitReader(os.Stdin, longestInput))
	var err error
	if setup.Receiver.URL, err = askSecret(ctx, input, "ping URL"); err != nil {
		return err
	}
	_, err = heartbeat.New(setup.Receiver)
	if errors.Is(err, heartbeat.ErrNoToken) {
		if setup.Receiver.Token, err = askSecret(ctx, input, "Gatus token"); err != nil {
			return err
		}
	}
	secretPath, err := setup.Write()
	if err != nil {
		return err
	}
	fmt.Fprintf(c.out, "stored the URL in %s\n", human.Text(secretPath))

	switch err := c.askIfAlive(ctx, agent.ReloadCommand, nil, nil, nil); {
	case errors.Is(err, control.ErrNotRunning):
		err = c.checkConfig()
		fmt.Fprintln(c.out, `the agent is not running: start it, or try one ping with "headroom ping"`)
		fmt.Fprintln(c.out, retireOthers)
		return err
	case err != nil:
		return fmt.Errorf("the agent did not reload: %w", err)
	}
	defer fmt.Fprintln(c.out, retireOthers)
	return c.deliver(ctx, agent.PingCommand)
}

const retireOthers = "retire any cron job or other pinger of this URL: its pings would hide Headroom's silence"

// askSecret reads one line, which a terminal does not echo.
func askSecret(ctx context.Context, input *bufio.Reader, name string) (string, error) {
	read := func() (string, error) { return input.ReadString('\n') }
	if fd := int(os.Stdin.Fd()); term.IsTerminal(fd) {
		state, err := term.GetState(fd)
		if err != nil {
			return "", err
		}
		defer term.Restore(fd, state) //nolint:errcheck // an interrupted prompt has no other remedy
		fmt.Fprintf(os.Stderr, "Paste the %s (it will not be shown): ", name)
		defer fmt.Fprintln(os.Stderr)
		read = func() (string, error) {
			line, err := term.ReadPassword(fd)
			return string(line), cmp.Or(err, io.EOF)
		}
	}
	answer := make(chan string, 1)
	go func() {
		var line string
		for err := error(nil); err == nil && line == ""; line = config.CleanSecret(line) {
			line, err = read()
		}
		answer <- line
	}()
	select {
	case <-ctx.Done():
		return "", errors.New("interrupted; nothing was written")
	case line := <-answer:
		if line == "" {
			return "", fmt.Errorf("no %s was given; nothing was written", name)
		}
		return line, nil
	}
}
