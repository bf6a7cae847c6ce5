package loading_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestAnotherModuleImportsItAsTheDocsSay builds the documented program in a module of its own.
func TestAnotherModuleImportsItAsTheDocsSay(t *testing.T) {
	root, dir := must(filepath.Abs("../..")), t.TempDir()
	doc := string(must(os.ReadFile(filepath.Join(root, "docs/loading.md"))))
	program := regexp.MustCompile("(?s)```go\n(.*?)```").FindStringSubmatch(doc)[1]
	edit := strings.Fields(regexp.MustCompile(`(?m)^go (mod edit .*)`).FindStringSubmatch(doc)[1])
	edit[len(edit)-1] = strings.Replace(edit[len(edit)-1], "../headroom", root, 1)
	for name, text := range map[string][]byte{"main.go": []byte(program), "go.sum": must(os.ReadFile(filepath.Join(root, "go.sum")))} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}

	// -mod=mod and the copied sums do the work of go mod tidy, which would want the network.
	var out []byte
	for _, args := range [][]string{{"mod", "init", "shop"}, edit, {"run", "-mod=mod", "."}} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		var err error
		if out, err = cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, out)
		}
	}
	if !strings.HasSuffix(string(out), "{user 42} <nil>\n") {
		t.Errorf("it printed %q", out)
	}
}

func TestTheDaemonLinksNothingThatOnlyGoProgramsUse(t *testing.T) {
	deps := strings.Fields(string(must(exec.Command("go", "list", "-deps", "headroom/cmd/headroom").Output())))
	for _, dep := range deps {
		if regexp.MustCompile(`^headroom/cacheengine/(loading|httpcache|internal/flight)$`).MatchString(dep) {
			t.Errorf("the daemon links %s", dep)
		}
	}
}
