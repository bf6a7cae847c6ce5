package config

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sort"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/agnivade/levenshtein"

	"headroom/internal/human"
)

// Limits on a file, far above real use. The parser's work grows with the
// square of a key's depth.
const (
	largestFile    = 256 * human.KiB
	deepestNesting = 64
	mostProblems   = 100
)

// document is one file being read.
type document struct {
	path     string
	meta     toml.MetaData
	secrets  Secrets
	tables   []*table
	problems []problem
	// holdsSecret says that a URL, a token or a password is written in the file itself.
	holdsSecret bool
}

type problem struct {
	line int
	text string
}

func readSmallFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, largestFile+1))
	if len(text) > largestFile {
		return "", fmt.Errorf("%s is over the limit of %s", path, human.Bytes(largestFile))
	}
	return string(text), err
}

func newDocument(path, text string, secrets Secrets) (*table, error) {
	if line := tooDeep(text); line > 0 {
		return nil, fmt.Errorf("%s:%d: nested over %d deep", path, line, deepestNesting)
	}
	d := &document{path: path, secrets: secrets}
	root := &table{doc: d}
	var err error
	if d.meta, err = toml.Decode(text, &root.values); err != nil {
		return nil, syntaxError(path, text, err)
	}
	d.tables = append(d.tables, root)
	return root, nil
}

// tooDeep returns the first line on which brackets or a dotted key pass the limit, or 0.
func tooDeep(text string) int {
	depth := 0
	for i, line := range strings.Split(text, "\n") {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		key, _, _ := strings.Cut(line, "=")
		depth += strings.Count(line, "[") + strings.Count(line, "{")
		if depth > deepestNesting || strings.Count(key, ".") > deepestNesting || strings.Contains(line, "{") && strings.Count(line, ".") > deepestNesting {
			return i + 1
		}
		depth = max(depth-strings.Count(line, "]")-strings.Count(line, "}"), 0)
	}
	return 0
}

// syntaxError words the parser's complaint. That may quote the text, so it is
// left out near anything that could be a secret.
func syntaxError(path, text string, err error) error {
	parse, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	if strings.Contains(text, "\x00") {
		return fmt.Errorf("%s: has NUL bytes, as UTF-16 does; save it as UTF-8", path)
	}
	if strings.Count(text, "\r") > strings.Count(text, "\r\n") {
		return fmt.Errorf("%s: has lines that end in a bare carriage return; save it with LF or CRLF endings", path)
	}
	lines := strings.Split(text, "\n")
	number := min(max(parse.Position.Line, 1), len(lines))
	line, reason := lines[number-1], human.Clip(human.Text(parse.Message), 200)
	near := strings.ToLower(line + " " + parse.LastKey)
	if slices.ContainsFunc([]string{"url", "token", "password", "dsn", "://"}, func(s string) bool { return strings.Contains(near, s) }) &&
		!strings.Contains(parse.Message, "already been defined") {
		reason = "this line is not valid TOML"
	}
	if strings.Contains(line, "=") && strings.Count(line, `"`) < 2 && !strings.Contains(parse.Message, "already been defined") {
		reason += `; text, sizes and durations go between straight double quotes, as in key = "30s"`
	}
	if parse.LastKey != "" {
		reason = human.Clip(human.Text(parse.LastKey), 100) + ": " + reason
	}
	return fmt.Errorf("%s:%d: %s", path, number, reason)
}

// finish reports the keys that nothing asked for, and returns every problem.
func (t *table) finish() error {
	d := t.doc
	for _, table := range d.tables {
		for _, key := range slices.Sorted(maps.Keys(table.values)) {
			if !slices.Contains(table.known, key) && len(d.problems) < mostProblems {
				table.fail(key, "unknown key; %s", table.suggest(key))
			}
		}
	}
	sort.SliceStable(d.problems, func(i, j int) bool { return d.problems[i].line < d.problems[j].line })
	var all []error
	for _, p := range d.problems {
		all = append(all, errors.New(p.text))
	}
	return errors.Join(all...)
}

// suggest names the nearest key of this table, or else the tables that have this very key.
func (t *table) suggest(key string) string {
	key = strings.ToLower(human.Clip(key, 64))
	distance := func(known string) int { return levenshtein.ComputeDistance(key, known) }
	nearest := slices.MinFunc(t.known, func(a, b string) int { return distance(a) - distance(b) })
	var homes []string
	for _, other := range t.doc.tables {
		if other != t && !other.listed && slices.Contains(other.known, key) {
			if other.name == "" {
				return "it belongs at the top of the file, above every [section]"
			}
			homes = append(homes, "["+other.name+"]")
		}
	}
	if len(homes) > 0 && distance(nearest) > 2 {
		return "it belongs under " + strings.Join(homes, " or ")
	}
	return fmt.Sprintf("did you mean %q?", nearest)
}
