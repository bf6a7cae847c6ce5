// Headroom watches a small Linux host, and pings a dead man's switch only while
// it is healthy. This package turns flags into calls and results into output.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"headroom/internal/health"
	"headroom/internal/human"
)

// commands build the subcommands, in the order that help lists them.
var commands = []func(*cli) *cobra.Command{
	runCommand,
	checkCommand,
	statusCommand,
	topCommand,
	whyCommand,
	historyCommand,
	pingCommand,
	initCommand,
	configCommand,
	drillCommand,
	maintenanceCommand,
	ackCommand,
	pgCommand,
	filesCommand,
	adviseCommand,
	captureCommand,
	replayCommand,
	versionCommand,
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A later signal ends the process at once. timeout(1) sends its one signal twice.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	c := newCLI()
	os.Exit(c.exitCode(rootCommand(c).ExecuteContextC(ctx)))
}

func rootCommand(c *cli) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:           "headroom",
		Short:         "Watch a small Linux host, and ping a dead man's switch only while it is healthy",
		Version:       currentVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&c.configPath, "config", "", "read the configuration from `FILE` (default /etc/headroom/agent.toml, if it exists)")
	for _, build := range commands {
		root.AddCommand(build(c))
	}
	return root
}

// exitStatus ends the program with a status, when all has been said already.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// asPlugin marks a command that exits as monitoring plugins do, to which a
// failure of any kind is the state "unknown".
var asPlugin = map[string]string{"exits": "as a plugin"}

func (c *cli) exitCode(cmd *cobra.Command, err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(os.Stderr, human.Text(strings.ReplaceAll(line, "\t", "  ")))
	}
	if cmd.Annotations["exits"] == "" {
		return 1
	}
	if c.json {
		var v health.Verdict
		v.Add(health.Check{Name: "agent", State: health.Unknown, Message: err.Error()})
		_ = c.out.JSON(v) // the status says it too
	}
	return health.Unknown.ExitCode()
}
