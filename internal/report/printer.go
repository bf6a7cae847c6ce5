// Package report lays out results for people. It knows nothing of how they
// were obtained.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"

	"headroom/internal/health"
	"headroom/internal/human"
)

// Color is a terminal's code for a text attribute.
type Color string

// The colours in use.
const (
	Plain  Color = ""
	Bold   Color = "1"
	Dim    Color = "2"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
	Blue   Color = "34"
	Purple Color = "35"
	Cyan   Color = "36"
)

// labelWidth fits the name of each check that an agent has by default.
const labelWidth = len("cache_thrashing ")

// Printer writes to a terminal, a file or a pipe.
type Printer struct {
	io.Writer
	Color bool
	// Width is where lines wrap. Zero, off a terminal, keeps each on one line for grep.
	Width int
}

// New returns a Printer that colours and wraps only on a terminal.
func New(w io.Writer) *Printer {
	p := &Printer{Writer: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		p.Width, _, _ = term.GetSize(int(file.Fd()))
	}
	return p
}

// JSON writes a value for scripts. It may reach a terminal all the same, so the
// control and direction characters that JSON allows are escaped too.
func (p *Printer) JSON(value any) error {
	var raw, safe strings.Builder
	encoder := json.NewEncoder(&raw)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range raw.String() {
		if r == '\n' || strconv.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(p, safe.String())
	return err
}

// Paint colours text, if the output takes colour.
func (p *Printer) Paint(c Color, text string) string {
	if !p.Color || c == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// StateColor is the colour that goes with a state.
func StateColor(s health.State) Color {
	return [...]Color{health.NotApplicable: Dim, health.OK: Green, health.Warning: Yellow, health.Unknown: Purple, health.Unhealthy: Red}[s]
}

// Row writes a label and its text, aligned with other rows. Outside text is safe in both.
func (p *Printer) Row(label string, c Color, format string, args ...any) {
	fmt.Fprintf(p, "%-*s", labelWidth, human.Text(label)+" ")
	p.wrap(labelWidth, c, fmt.Sprintf(format, args...))
}

// wrap finishes a line of which indent columns are used, and indents what spills over.
func (p *Printer) wrap(indent int, c Color, text string) {
	const narrowest = 20
	text = human.Text(text)
	if room := p.Width - indent; room >= narrowest {
		line := ""
		for word := range strings.SplitSeq(text, " ") {
			if line != "" && utf8.RuneCountInString(line+word) > room {
				fmt.Fprintf(p, "%s\n%*s", p.Paint(c, strings.TrimSuffix(line, " ")), indent, "")
				line = ""
			}
			line += word + " "
		}
		text = strings.TrimSuffix(line, " ")
	}
	fmt.Fprintln(p, p.Paint(c, text))
}
