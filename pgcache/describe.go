package pgcache

import (
	"strings"

	"headroom/internal/human"
)

// Describe renders an error of this package as one safe line, with the remedy
// for a refused login.
func Describe(err error) string {
	text := strings.Join(strings.Fields(err.Error()), " ")
	if sqlState(err) == codeNoAuthorization {
		text += `; the role must exist (see "headroom pg setup") and, under peer authentication, match the system user:` +
			` try "sudo -u postgres" or "sudo -u headroom"`
	}
	return human.Clip(human.Text(text), 1000)
}

// refused reports whether err comes from a server that is up, and will say the
// same until somebody changes its configuration or ours.
func refused(err error) bool {
	code := sqlState(err)
	return unprepared(err) || code == codeNoAuthorization || code == codeBadPassword || code == codeNoDatabase || code == codeNoSetting
}
