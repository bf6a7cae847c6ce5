//go:build integration

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// recipe starts an agent, and returns the last block of a kind in
// docs/cache-recipes.md, pointed at that agent's cache. The programs that run
// the recipes are those that .ci/suites/cache installs.
func recipe(t *testing.T, kind string) (*site, string) {
	s := newSite(t, "")
	s.start()
	blocks := readPage(t, repository+"/docs/cache-recipes.md").blocksOf(kind)
	if len(blocks) == 0 {
		t.Fatalf("there is no %s block", kind)
	}
	return s, strings.ReplaceAll(blocks[len(blocks)-1].text, "/run/headroom", s.path("run"))
}

func expectHits(s *site) {
	s.t.Helper()
	if cache := s.status().Cache; cache == nil || cache.Hits == 0 {
		s.t.Errorf("nothing was read from the cache: %+v", cache)
	}
}

// Each script prints a value that it loaded, and then one that must come from the cache.
func TestRecipesForLanguages(t *testing.T) {
	for kind, script := range map[string]struct{ interpreter, file, text string }{
		"python": {"python3", "recipe.py", `%s
from django.conf import settings
settings.configure(CACHES=CACHES, SESSION_ENGINE=SESSION_ENGINE)
from django.core.cache import cache
print(cache.get_or_set("key", "first"), cache.get_or_set("key", "second"))`},
		"ruby": {"ruby", "recipe.rb", `require "active_support/all"
config = ActiveSupport::OrderedOptions.new
%s
cache = ActiveSupport::Cache.lookup_store(*config.cache_store)
puts %%w[first second].map { |value| cache.fetch("key") { value } }.join(" ")`},
		"js": {"node", "recipe.mjs", `%s
console.log(await cached("key", 60, () => "first"), await cached("key", 60, () => "second"));
await cache.close();`},
		"php": {"php", "recipe.php", `<?php %s
echo cached("key", 60, fn() => "first"), " ", cached("key", 60, fn() => "second"), "\n";`},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s, text := recipe(t, kind)
			s.write(script.file, fmt.Sprintf(script.text, text))
			if err := os.Symlink(os.Getenv("NODE_PATH"), s.path("node_modules")); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			out, err := exec.CommandContext(ctx, script.interpreter, s.path(script.file)).CombinedOutput()
			if err != nil || !strings.HasSuffix(string(out), "first first\n") {
				t.Fatalf("%v\n%s", err, out)
			}
			expectHits(s)
		})
	}
}

const giteaSettings = `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
PROTOCOL = http+unix
HTTP_ADDR = %s
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
`

func TestRecipeForGitea(t *testing.T) {
	t.Parallel()
	s, text := recipe(t, "ini")
	s.write("app.ini", fmt.Sprintf(giteaSettings, s.path("gitea.sock"))+text)
	var log strings.Builder
	gitea := exec.CommandContext(t.Context(), "gitea", "web", "--work-path", s.path("gitea"), "--config", s.path("app.ini"))
	gitea.Env, gitea.Stdout, gitea.Stderr = s.command().Env, &log, &log
	if err := os.MkdirAll(filepath.Join(s.path("gitea"), "data"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := gitea.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = gitea.Wait(); t.Failed() { // the end of the test kills it
			t.Log(log.String())
		}
	})
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", s.path("gitea.sock"))
	}}}
	healthy := func() bool { // which includes its cache
		response, err := client.Get("http://localhost/api/healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	s.eventually("Gitea is healthy", healthy)
	if s.status().Cache.Clients == 0 {
		t.Error("Gitea is not a client of the cache")
	}
	s.stop()
	s.start()
	s.eventually("Gitea has reconnected", healthy)
}
