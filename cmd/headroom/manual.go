//go:build manual

package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"headroom/internal/config"
)

// Only packaging/build sets this file's tag, so the daemon carries none of it.
func init() { commands = append(commands, manualCommand) }

func manualCommand(c *cli) *cobra.Command {
	return &cobra.Command{
		Use:    "manual DATE",
		Short:  "Print the man page",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		Run:    func(cmd *cobra.Command, args []string) { writeManual(c.out, cmd.Root(), args[0]) },
	}
}

var manualFiles = [][2]string{
	{config.DefaultPath, "The configuration. It is optional, and upgrades never touch it."},
	{"/etc/headroom/heartbeat.url", "The ping URL, which only the service and root can read."},
	{config.SystemStateDir, "Owed silence, history and PostgreSQL snapshots."},
	{config.SystemRuntimeDir + "/cache.sock", "The cache, for members of the group headroom-cache."},
	{"/usr/share/doc/headroom", "The full manual, and agent.example.toml with every key. The tarball puts it under /usr/local."},
}

func writeManual(w io.Writer, root *cobra.Command, date string) {
	fmt.Fprintf(w, ".TH HEADROOM 1 %s \"headroom %s\" \"User Commands\"\n.nh\n.ad l\n", date, root.Version)
	fmt.Fprintf(w, ".SH NAME\nheadroom \\- %s\n", roff(root.Short))
	fmt.Fprint(w, ".SH SYNOPSIS\n.B headroom\n.I command\n.RI [ flags ]\n.SH OPTIONS\n")
	writeFlags(w, root.PersistentFlags())
	fmt.Fprintln(w, ".SH COMMANDS")
	writeCommands(w, root)
	fmt.Fprintln(w, ".SH FILES")
	for _, file := range manualFiles {
		fmt.Fprintf(w, ".TP\n.I %s\n%s\n", roff(file[0]), roff(file[1]))
	}
}

func writeCommands(w io.Writer, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		fmt.Fprintf(w, ".SS %s\n", roff(parent.CommandPath()+" "+cmd.Use))
		if cmd.Name() == "completion" { // its subcommands each bring a page of advice
			fmt.Fprintln(w, "Print completions for bash, fish or zsh. The packages install them.")
			continue
		}
		fmt.Fprintln(w, roff(cmd.Short+"."))
		if cmd.Long != "" {
			fmt.Fprintf(w, ".PP\n%s\n", roff(cmd.Long))
		}
		writeFlags(w, cmd.LocalFlags())
		if cmd.Example != "" {
			fmt.Fprintf(w, ".PP\n.EX\n%s\n.EE\n", roff(cmd.Example))
		}
		writeCommands(w, cmd)
	}
}

func writeFlags(w io.Writer, flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		fmt.Fprintf(w, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff("--"+flag.Name), roff(value), roff(usage))
	})
}

// roff escapes text, so that no line of it is taken for a request.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, `"`, `\(dq`, "'", `\(aq`, "\n", "\n\\&").Replace(text)
}
