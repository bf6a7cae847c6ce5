package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"headroom/heartbeat"
	"headroom/internal/atomicfile"
)

// Setup adds a receiver to a configuration file, which need not exist. It adds
// keys, and changes none unless it is replacing a receiver.
type Setup struct {
	Path     string
	Receiver heartbeat.Config
	// Replace allows an existing URL to be replaced.
	Replace bool
}

const firstConfig = "# Headroom's configuration. agent.example.toml describes every key.\n"

// Check reports what would stop Write, before anyone is asked for a secret.
func (s Setup) Check() error {
	const writeAndSearch = 0o3
	dir := filepath.Dir(s.Path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if syscall.Access(dir, writeAndSearch) != nil {
		return fmt.Errorf("%s: %w", dir, fs.ErrPermission)
	}
	_, _, err := s.read()
	return err
}

// read returns the file's text and its [heartbeat] table.
func (s Setup) read() (string, *table, error) {
	text, err := readSmallFile(s.Path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = firstConfig, nil
	}
	if err != nil {
		return "", nil, err
	}
	_, root, err := parse(s.Path, text, WithoutSecrets)
	if err != nil {
		return "", nil, err
	}
	section := root.table("heartbeat")
	_, missing := os.Stat(s.secretPath(section, "url"))
	if !s.Replace && (section.text("url", "") != "" || missing == nil) {
		return "", nil, fmt.Errorf("%s already has a heartbeat URL; add --force to replace it", s.Path)
	}
	return text, section, nil
}

func (s Setup) secretPath(section *table, key string) string {
	return section.path(key+"_file", filepath.Join(filepath.Dir(s.Path), "heartbeat."+key))
}

// Write stores the secrets and then the configuration, and returns the URL's file.
func (s Setup) Write() (string, error) {
	text, section, err := s.read()
	if err != nil {
		return "", err
	}
	named := s.Receiver.Provider != ""
	if !named && !s.Replace {
		s.Receiver.Provider = choice(section, "provider", heartbeat.Auto, heartbeat.Providers()...)
	}
	client, err := heartbeat.New(s.Receiver)
	if err != nil {
		return "", fmt.Errorf("the URL %w; nothing was written", err)
	}

	settings := map[string]string{"url": "", "token": ""}
	secrets := map[string]string{}
	for key, value := range map[string]string{"url": s.Receiver.URL, "token": s.Receiver.Token} {
		if value != "" {
			secrets[s.secretPath(section, key)] = value + "\n"
			settings[key+"_file"] = cmp.Or(section.text(key+"_file", ""), "heartbeat."+key)
		} else if s.Replace {
			settings[key+"_file"] = "" // another receiver's token must not go to this one
		} else {
			delete(settings, key)
		}
	}
	if named || s.Replace {
		settings["provider"] = string(s.Receiver.Provider)
	}
	if s.Replace {
		settings["method"] = ""
		// The old receiver's grace could let an incident hide inside the new one's.
		timing := section.timing(0)
		if old := timing.Grace; old != nil {
			if timing.Grace = nil; *old < client.Plan(timing).Grace {
				settings["grace"] = ""
			}
		}
	}
	if !client.CanReport() {
		settings["on_unhealthy"] = "silence"
	} else if !section.has("on_unhealthy") {
		settings["on_unhealthy"] = "report"
	}
	text = setHeartbeatKeys(text, settings)
	if _, err := Parse(s.Path, text, WithoutSecrets); err != nil {
		return "", fmt.Errorf("cannot add to this file's layout, so nothing was written; give it a [heartbeat] line of its own: %w", err)
	}
	for path, secret := range secrets {
		if err := s.writeSecret(path, secret); err != nil {
			return "", err
		}
	}
	return s.secretPath(section, "url"), rewrite(s.Path, text)
}

// writeSecret leaves the file to the service's user, if it is the service's.
func (s Setup) writeSecret(path, secret string) error {
	if err := atomicfile.Write(path, []byte(secret), 0o600); err != nil {
		return err
	}
	var service syscall.Stat_t
	if os.Geteuid() != 0 || !s.isTheServices() || syscall.Stat(SystemStateDir, &service) != nil {
		return nil
	}
	return os.Chown(path, int(service.Uid), -1)
}

// isTheServices reports whether the file is in the service's directory, however it is named.
func (s Setup) isTheServices() bool {
	ours, err := os.Stat(filepath.Dir(s.Path))
	services, missing := os.Stat(filepath.Dir(DefaultPath))
	return err == nil && missing == nil && os.SameFile(ours, services)
}

// rewrite replaces a file's text, and keeps its mode, its owner and any link to it.
func rewrite(path, text string) error {
	var old syscall.Stat_t
	target, err := filepath.EvalSymlinks(path)
	if err != nil || syscall.Stat(target, &old) != nil {
		return atomicfile.Write(path, []byte(text), 0o644)
	}
	if err := atomicfile.Write(target, []byte(text), fs.FileMode(old.Mode).Perm()); err != nil {
		return err
	}
	return os.Chown(target, int(old.Uid), int(old.Gid))
}

// setHeartbeatKeys gives keys of [heartbeat] new values, and removes those
// whose value is empty. Every other line stays as it was typed.
func setHeartbeatKeys(text string, settings map[string]string) string {
	header := regexp.MustCompile(`(?m)^\x{feff}?[ \t]*\[[ \t]*heartbeat[ \t]*\].*\n`)
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if !header.MatchString(text) {
		text += "\n[heartbeat]\n"
	}
	start := header.FindStringIndex(text)[1]
	var edited strings.Builder
	edited.WriteString(text[:start])
	for _, key := range []string{"url_file", "token_file", "provider", "on_unhealthy"} {
		if settings[key] != "" {
			fmt.Fprintf(&edited, "%s = %q\n", key, settings[key])
		}
	}
	inside := true
	for line := range strings.Lines(text[start:]) {
		inside = inside && !strings.HasPrefix(strings.TrimSpace(line), "[")
		key, _, _ := strings.Cut(line, "=")
		if _, set := settings[strings.Trim(key, " \t\"'")]; !inside || !set {
			edited.WriteString(line)
		}
	}
	return edited.String()
}
