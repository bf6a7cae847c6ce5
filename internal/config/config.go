// Package config reads the agent's TOML file into the settings that the other
// packages take. It reports every mistake at once, each with its place and its fix.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"headroom/internal/cachehost"
	"headroom/internal/forecast"
	"headroom/internal/health"
	"headroom/internal/service"
	"headroom/probe"
)

// DefaultPath is read, if it exists, when no file is named.
const DefaultPath = "/etc/headroom/agent.toml"

// Config is the whole configuration, with every default filled in.
type Config struct {
	// Path is the file that was read, or "" if there was none.
	Path                 string
	StateDir, RuntimeDir string
	// HoldsSecret says that a secret is written in the file itself.
	HoldsSecret bool
	// SampleInterval is the longest gap between samples.
	SampleInterval time.Duration
	// Sustain is the default for each check, and the longest freeze that is no incident.
	Sustain   time.Duration
	Probe     probe.Config
	Health    health.Config
	Warnings  forecast.Config
	Services  []service.Config
	Postgres  Postgres
	Heartbeat Heartbeat
	// WarningHeartbeat goes silent on warnings too.
	WarningHeartbeat Heartbeat
	Cache            cachehost.Config
	// MetricsAddress is empty when /metrics is off.
	MetricsAddress string
}

// sections each read their part of the file, in this order, and set its defaults.
var sections = []func(*table, *Config){
	readDirectories,
	readHost,
	readChecks,
	readDisks,
	readServices,
	readWarnings,
	readHeartbeat,
	readPostgres,
	readCache,
	readMetrics,
}

// Secrets says whether files that hold secrets are read. Commands that send
// nothing leave them alone, and so work for a user who may not read them.
type Secrets bool

// The values of Secrets.
const (
	WithSecrets    Secrets = true
	WithoutSecrets Secrets = false
)

// Load reads the file at path. An empty path means DefaultPath, or the defaults
// if that does not exist.
func Load(path string, secrets Secrets) (*Config, error) {
	name, text, err := read(path)
	if err != nil {
		return nil, err
	}
	return Parse(name, text, secrets)
}

func read(path string) (name, text string, err error) {
	name = cmp.Or(path, DefaultPath)
	switch text, err = readSmallFile(name); {
	case path == "" && errors.Is(err, fs.ErrNotExist):
		return "", "", nil
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("%w; run this with sudo, or name another file with --config", err)
	}
	return name, text, err
}

// Locate returns the directories that the file at path gives. Mistakes in other
// keys do not matter, since a running agent outlives a bad edit.
func Locate(path string) (stateDir, runtimeDir string, err error) {
	name, text, err := read(path)
	if err != nil {
		return "", "", err
	}
	root, err := newDocument(name, text, WithoutSecrets)
	if err != nil {
		return "", "", err
	}
	var c Config
	readDirectories(root, &c)
	return c.StateDir, c.RuntimeDir, nil
}

// Parse reads text as though it were the file at path.
func Parse(path, text string, secrets Secrets) (*Config, error) {
	c, _, err := parse(path, text, secrets)
	return c, err
}

func parse(path, text string, secrets Secrets) (*Config, *table, error) {
	root, err := newDocument(path, text, secrets)
	if err != nil {
		return nil, nil, err
	}
	c := &Config{Path: path}
	for _, section := range sections {
		section(root, c)
	}
	if err := root.finish(); err != nil {
		return nil, root, err
	}
	c.HoldsSecret = root.doc.holdsSecret
	return c, root, nil
}

func readHost(root *table, c *Config) {
	host := root.table("host")
	c.Probe.Root = host.path("root", "/")
	if info, err := os.Stat(c.Probe.Root); err != nil || !info.IsDir() {
		host.fail("root", "%q is not a directory; name the one that holds proc/ and sys/", c.Probe.Root)
	}
	c.SampleInterval = host.duration("sample_interval", 5*time.Second, 10*time.Millisecond, time.Minute)
	c.Sustain = host.duration("sustain", 30*time.Second, 0, longestSustain)
}
