//go:build integration

package server

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// TestRealClients runs the scripts in testdata/clients. The interpreters and
// libraries are those that .ci/suites/cache installs.
func TestRealClients(t *testing.T) {
	interpreters := map[string]string{".py": "python3", ".cjs": "node", ".php": "php", ".rb": "ruby"}
	for _, script := range []string{"redis_py.py", "django_cache.py", "node_redis.cjs", "ioredis.cjs", "phpredis.php", "rails_cache.rb"} {
		t.Run(script, func(t *testing.T) {
			f, tcp := start(t, Config{Password: "s3cret"}), listen(t, "tcp", "127.0.0.1:0")
			must(t, f.server.Listen(tcp))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, interpreters[filepath.Ext(script)], filepath.Join("testdata", "clients", script))
			cmd.Env = append(os.Environ(), "CACHE_SOCKET="+f.path, "CACHE_PASSWORD=s3cret", "CACHE_URL=redis://:s3cret@"+tcp.Addr().String())
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			if f.cache.Stats().Hits == 0 {
				t.Error("the script read nothing from the cache")
			}
			f.expectWarnings() // nothing that a client sends by default may raise one
		})
	}
}
