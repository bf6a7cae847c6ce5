package config

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"headroom/internal/human"
	"headroom/internal/schedule"
)

// table is one TOML table. Each getter takes a default, which it returns if the
// key is missing or wrong; it records the mistake, and that the key exists.
// Values are taken untyped, since the library would read 60 as 60 ns and match
// keys whatever their case.
type table struct {
	doc    *document
	name   string
	values map[string]toml.Primitive
	known  []string
	// listed says that this is one of a [[list]], whose keys have no line of their own.
	listed bool
}

// present reports whether the file has this table at all.
func (t *table) present() bool { return t.values != nil }

func (t *table) has(key string) bool {
	_, ok := t.value(key)
	return ok
}

func (t *table) value(key string) (value any, ok bool) {
	if !slices.Contains(t.known, key) {
		t.known = append(t.known, key)
	}
	raw, ok := t.values[key]
	return value, ok && t.doc.meta.PrimitiveDecode(raw, &value) == nil
}

func (t *table) qualify(key string) string { return strings.TrimPrefix(t.name+"."+key, ".") }

// locator makes the library say where a key is, which it does only in an error.
type locator struct{}

func (*locator) UnmarshalTOML(any) error { return errors.ErrUnsupported }

// fail records a mistake in a key. The text should end with the fix.
func (t *table) fail(key, format string, args ...any) {
	if len(t.doc.problems) == mostProblems {
		return
	}
	place, line := t.doc.path, 0
	if raw, ok := t.values[key]; ok && !t.listed {
		if at, ok := errors.AsType[toml.ParseError](t.doc.meta.PrimitiveDecode(raw, &locator{})); ok && at.Position.Line > 0 {
			line = at.Position.Line
			place = fmt.Sprintf("%s:%d", place, line)
		}
	}
	text := fmt.Sprintf("%s: %s: %s", place, human.Clip(t.qualify(key), 100), fmt.Sprintf(format, args...))
	t.doc.problems = append(t.doc.problems, problem{line, human.Clip(human.Text(strings.TrimPrefix(text, ": ")), 600)})
}

func (t *table) child(name string, raw *toml.Primitive) *table {
	child := &table{doc: t.doc, name: name, listed: t.listed}
	if raw != nil {
		child.values = map[string]toml.Primitive{}
		_ = t.doc.meta.PrimitiveDecode(*raw, &child.values) // the caller has checked its type
	}
	t.doc.tables = append(t.doc.tables, child)
	return child
}

func isTable(value any) bool {
	_, is := value.(map[string]any)
	return is
}

// table returns a section, which is empty if the file lacks it.
func (t *table) table(key string) *table {
	name := t.qualify(key)
	if i := slices.IndexFunc(t.doc.tables, func(other *table) bool { return other.name == name }); i >= 0 {
		return t.doc.tables[i]
	}
	value, ok := t.value(key)
	if isTable(value) {
		return t.child(name, new(t.values[key]))
	}
	if ok {
		t.fail(key, "must be a section; write [%s] once, on a line of its own", name)
	}
	return t.child(name, nil)
}

// tables returns the entries of a [[list]]. One [section] is a list of one.
func (t *table) tables(key string) (list []*table) {
	value, ok := t.value(key)
	if isTable(value) {
		return []*table{t.table(key)}
	}
	var entries []toml.Primitive
	inline, _ := value.([]any)
	stray := slices.ContainsFunc(inline, func(entry any) bool { return !isTable(entry) })
	if ok && (stray || t.doc.meta.PrimitiveDecode(t.values[key], &entries) != nil) {
		t.fail(key, "must be a list of sections; write [[%s]] above each", t.qualify(key))
	}
	for i := range entries {
		entry := t.child(fmt.Sprintf("%s[%d]", t.qualify(key), i+1), &entries[i])
		if len(entries) == 1 {
			entry.name = t.qualify(key)
		}
		entry.listed = len(entries) > 1
		list = append(list, entry)
	}
	return list
}

// typed returns a key's value if it is a T. It never quotes the value, which may be a secret.
func typed[T any](t *table, key string, fallback T, want string) T {
	value, ok := t.value(key)
	if typed, right := value.(T); right {
		return typed
	}
	if ok {
		t.fail(key, "must be %s", want)
	}
	return fallback
}

func (t *table) text(key, fallback string) string {
	return typed(t, key, fallback, "text, in double quotes")
}

func (t *table) boolean(key string, fallback bool) bool {
	return typed(t, key, fallback, "true or false, without quotes")
}

// texts reads a list of strings. One string is a list of one.
func (t *table) texts(key string, fallback []string) []string {
	value, ok := t.value(key)
	if one, single := value.(string); single {
		return []string{one}
	}
	if !ok {
		return fallback
	}
	list := []string{}
	if t.doc.meta.PrimitiveDecode(t.values[key], &list) != nil {
		t.fail(key, `must be a list of text, as in ["a", "b"]`)
		return fallback
	}
	return list
}

// integer takes 10, 10.0 and "10" alike.
func (t *table) integer(key string, fallback, least, most int) int {
	return parsed(t, key, fallback, strconv.Itoa(fallback), func(text string) (int, error) {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || number != math.Trunc(number) || number < float64(least) || number > float64(most) {
			return 0, fmt.Errorf("is not a whole number from %d to %d", least, most)
		}
		return int(number), nil
	})
}

// path reads a file's name. A relative one counts from the configuration's directory.
func (t *table) path(key, fallback string) string {
	path := t.text(key, "")
	if path == "" {
		return fallback
	}
	if strings.HasPrefix(path, "~") {
		t.fail(key, "%q starts with ~, which differs from user to user; write the full path", path)
	}
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(filepath.Dir(t.doc.path), path))
	}
	return filepath.Clean(path)
}

// parsed reads a key through parse, whose errors complete a sentence that starts with the value.
func parsed[T any](t *table, key string, fallback T, example string, parse func(string) (T, error)) T {
	value, ok := t.value(key)
	if !ok {
		return fallback
	}
	text := human.Clip(fmt.Sprint(value), 200)
	result, err := parse(strings.TrimSpace(text))
	if err != nil {
		if strings.Contains(text, "://") {
			text = "a URL" // pasted under the wrong key, it is still a secret
		}
		t.fail(key, "%q %v; write, for example, %s", text, err, example)
		return fallback
	}
	return result
}

func choice[T ~string](t *table, key string, fallback T, choices ...T) T {
	return parsed(t, key, fallback, fmt.Sprintf("%q", choices[0]), func(text string) (T, error) {
		for _, choice := range choices {
			if strings.EqualFold(strings.NewReplacer("_", "-", " ", "-").Replace(text), strings.ReplaceAll(string(choice), "_", "-")) {
				return choice, nil
			}
		}
		return "", fmt.Errorf("is not one of %q", choices)
	})
}

func (t *table) duration(key string, fallback, least, most time.Duration) time.Duration {
	return parsed(t, key, fallback, fmt.Sprintf("%q", human.Duration(max(fallback, least, time.Second))), func(text string) (time.Duration, error) {
		d, err := human.ParseDuration(text)
		if err == nil && (d < least || d > most) {
			err = fmt.Errorf("is not between %s and %s", human.Duration(least), human.Duration(most))
		}
		return d, err
	})
}

var errOver100 = errors.New("is over 100%")

// amount reads a percentage or a size.
func (t *table) amount(key string, fallback human.Amount) human.Amount {
	return parsed(t, key, fallback, `"10%" or "48MiB"`, func(text string) (human.Amount, error) {
		amount, err := human.ParseAmount(text)
		if amount.Fraction > 1 {
			err = errOver100
		}
		return amount, err
	})
}

// percent reads a percentage as a fraction.
func (t *table) percent(key string, fallback float64) float64 {
	return parsed(t, key, fallback, fmt.Sprintf("%q", human.Percent(fallback)), func(text string) (float64, error) {
		fraction, err := human.ParsePercent(text)
		if fraction > 1 {
			err = errOver100
		}
		return fraction, err
	})
}

func (t *table) schedule(key string, fallback time.Duration) schedule.Schedule {
	return parsed(t, key, schedule.Every(fallback), `"@every 15m" or "*/15 * * * *"`, schedule.Parse)
}
