package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// secret reads a value that may be in the file as key, in a file of its own
// named by key_file, or in the systemd credential of the given name. It also
// returns the key to blame if the value is wrong.
//
// Read WithoutSecrets, a value that is kept elsewhere comes back empty.
func (t *table) secret(key, credential string) (value, source string) {
	fileKey := key + "_file"
	value, path := strings.TrimSpace(t.text(key, "")), t.path(fileKey, "")
	if value != "" && path != "" {
		t.fail(fileKey, "is set together with %s; keep one of the two", key)
	}
	if value != "" && (key != "dsn" || regexp.MustCompile(`password *=|://[^/@]*:[^/@]*@`).MatchString(value)) {
		t.doc.holdsSecret = true
	}
	if value != "" || t.doc.secrets == WithoutSecrets {
		return value, key
	}
	if named := t.text(fileKey, ""); strings.Contains(named, "://") {
		t.fail(fileKey, "holds a URL; name a file here, or use %s", key)
		return "", key
	}
	if dir := os.Getenv("CREDENTIALS_DIRECTORY"); path == "" && dir != "" {
		if _, err := os.Stat(filepath.Join(dir, credential)); err == nil {
			path = filepath.Join(dir, credential)
		}
	}
	if path == "" {
		return "", key
	}
	text, err := readSmallFile(path)
	switch value = CleanSecret(text); {
	case errors.Is(err, fs.ErrPermission):
		t.fail(fileKey, "%v; run this with sudo, or give the file to the agent's user", err)
	case err != nil:
		t.fail(fileKey, "%v; name a file that holds the %s", err, key)
	case value == "":
		t.fail(fileKey, "%s is empty; put the %s in it", path, key)
	}
	return value, fileKey
}

// CleanSecret drops what an editor or a paste leaves around a secret.
func CleanSecret(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }
