package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"headroom/internal/config"
)

func TestDocsConfigurationsLoad(t *testing.T) {
	t.Parallel()
	// A sample may name a host's root that this machine lacks.
	hostRoot := regexp.MustCompile(`(?m)^(\s*root\s*=\s*)".*"`)
	for _, p := range allPages(t) {
		for _, b := range p.blocksOf("toml") {
			if _, err := config.Parse("agent.toml", hostRoot.ReplaceAllString(b.text, `$1"/"`), config.WithoutSecrets); err != nil {
				t.Errorf("%s: %v", b.place, err)
			}
		}
	}
}

// invocation finds the program where a shell would run it, and takes its arguments.
var invocation = regexp.MustCompile(`(?:^\s*|[|;&(]\s*|\bsudo (?:-u \w+ )?|\./|/bin/)headroom +([^|;&()<>#\n]*)`)

func TestDocsCommandsExist(t *testing.T) {
	t.Parallel()
	helps := map[string]string{}
	help := func(command []string) string {
		key := strings.Join(command, " ")
		if helps[key] == "" {
			cmd := exec.Command(binary, slices.Concat(command, []string{"--help"})...)
			cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
			out, _ := cmd.Output() // without it, nothing is found
			helps[key] = string(out)
		}
		return helps[key]
	}
	for _, p := range allPages(t) {
		for _, line := range p.shell() {
			for _, found := range invocation.FindAllStringSubmatch(line.text, -1) {
				if err := findInHelp(help, strings.Fields(found[1])); err != nil {
					t.Errorf("%s: headroom %s: %v", line.place, found[1], err)
				}
			}
		}
	}
	if len(helps) < 2 {
		t.Error("no commands were found")
	}
}

// findInHelp follows words down the tree of commands, and looks for their flags there.
func findInHelp(help func(command []string) string, words []string) error {
	var command, flags []string
	subcommand := regexp.MustCompile(`^[a-z]+$`)
	for _, word := range words {
		word, _, _ = strings.Cut(strings.Trim(word, `[]\`), "=")
		_, below, _ := strings.Cut(help(command), "Available Commands:")
		switch {
		case strings.HasPrefix(word, "--") && word != "--":
			flags = append(flags, word)
		case below == "" || !subcommand.MatchString(word): // an argument or a placeholder
		case strings.Contains(below, "\n  "+word+" "):
			command = append(command, word)
		default:
			return fmt.Errorf("there is no command %q", word)
		}
	}
	for _, flag := range flags {
		if _, listed, _ := strings.Cut(help(command), "Flags:"); !strings.Contains(listed, " "+flag+" ") {
			return fmt.Errorf("there is no flag %s", flag)
		}
	}
	return nil
}

// TestDocsCommandsRun gives each page a healthy host with a running agent, and
// executes its "sh run" blocks in order.
func TestDocsCommandsRun(t *testing.T) {
	t.Parallel()
	const preamble = `sudo() { "$@"; }; headroom() { "$BINARY" --config "$CONFIG" "$@"; }` + "\n"
	for _, p := range allPages(t) {
		blocks := p.blocksOf("sh run")
		if len(blocks) == 0 {
			continue
		}
		t.Run(p.name(), func(t *testing.T) {
			t.Parallel()
			r := newReceiver(t)
			s := newSite(t, `sustain = "1m"`+"\n"+r.section("1m")+`provider = "healthchecks"`)
			s.start()
			r.awaitPing(s)
			dir := t.TempDir()
			for _, b := range blocks {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				cmd := exec.CommandContext(ctx, "bash", "-exo", "pipefail", "-c", preamble+b.text)
				cmd.Dir, cmd.WaitDelay = dir, patience
				cmd.Env = append(s.command().Env, "BINARY="+binary, "CONFIG="+s.path("agent.toml"))
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%s: %v\n%s", b.place, err, out)
				}
			}
		})
	}
}
