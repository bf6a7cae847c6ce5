package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// The service's directories, as its unit declares them.
const (
	SystemStateDir   = "/var/lib/headroom"
	SystemRuntimeDir = "/run/headroom"
)

func readDirectories(root *table, c *Config) {
	c.StateDir = root.path("state_dir", cmp.Or(os.Getenv("STATE_DIRECTORY"), defaultStateDir()))
	runtime := filepath.Join(c.StateDir, "run")
	if c.StateDir == SystemStateDir {
		runtime = SystemRuntimeDir
	} else if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" && !root.has("state_dir") {
		runtime = filepath.Join(dir, "headroom")
	}
	c.RuntimeDir = root.path("runtime_dir", cmp.Or(os.Getenv("RUNTIME_DIRECTORY"), runtime))
}

// defaultStateDir is the service's directory for those who can use it, so that
// "sudo headroom status" finds the service, and the user's own for the rest.
func defaultStateDir() string {
	var service syscall.Stat_t
	if user := os.Geteuid(); syscall.Stat(SystemStateDir, &service) == nil && (user == 0 || user == int(service.Uid)) {
		return SystemStateDir
	}
	if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
		return filepath.Join(dir, "headroom")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "headroom")
	}
	return filepath.Join(os.TempDir(), fmt.Sprintf("headroom-%d", os.Geteuid()))
}
