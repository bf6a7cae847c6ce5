package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Each package in the program costs resident memory on a host that has none to
// spare. Weigh a new one with bench/footprint before adding it to the list.
func TestDependenciesArePinned(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{with .Module}}{{.Path}}{{end}}", ".")
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	unwanted := []string{
		"testing", "html/template", "net/http/pprof", "net/http/httputil",
		"github.com/jackc/pgx/v5", "headroom/cacheengine/httpcache", "headroom/cacheengine/loading",
	}
	var modules []string
	for line := range strings.Lines(string(out)) {
		path, module, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.Contains(unwanted, path) {
			t.Errorf("the program links %s", path)
		}
		if module != "" && module != "headroom" {
			modules = append(modules, module)
		}
	}
	slices.Sort(modules)
	pinned, err := os.ReadFile("testdata/dependencies.txt")
	if got := slices.Compact(modules); err != nil || !slices.Equal(got, strings.Fields(string(pinned))) {
		t.Errorf("testdata/dependencies.txt should list these modules (%v):\n%s", err, strings.Join(got, "\n"))
	}
}
