package pgcache

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"headroom/internal/human"
)

// Describe renders an error of this package as one safe line, with the remedy
// for a refused login.
func Describe(err error) string {
	text := strings.Join(strings.Fields(err.Error()), " ")
	if refused, ok := errors.AsType[*pgconn.ConnectError](err); ok && sqlState(err) == codeNoAuthorization {
		text += fmt.Sprintf("; role %q must exist (see headroom pg setup) and pg_hba.conf must admit it;"+
			" under peer authentication, run as the user of that name", refused.Config.User)
	}
	return human.Clip(human.Text(text), 1000)
}
