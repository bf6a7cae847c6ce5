package history

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"time"

	"headroom/internal/health"
	"headroom/internal/human"
)

// appendValue writes bytes and counts as whole numbers, and ratios in their shortest form.
func appendValue(b []byte, value float64) []byte {
	if value >= 1 && value < 1<<62 {
		return strconv.AppendInt(b, int64(value), 10)
	}
	return strconv.AppendFloat(b, value, 'f', -1, 32)
}

// MarshalJSON writes an object that has a key for each known figure.
func (p Point) MarshalJSON() ([]byte, error) { return p.appendJSON(nil), nil }

func (p *Point) appendJSON(b []byte) []byte {
	b = p.At.UTC().AppendFormat(append(b, `{"at":"`...), time.RFC3339)
	b = strconv.AppendInt(append(b, `","seconds":`...), int64(p.Span/time.Second), 10)
	b = append(append(append(b, `,"state":"`...), p.State.String()...), '"')
	for s := range seriesCount {
		if value, ok := p.Get(s); ok {
			b = appendValue(append(append(append(b, `,"`...), series[s].name...), `":`...), value)
		}
	}
	return append(b, '}')
}

// UnmarshalJSON reads what MarshalJSON writes.
func (p *Point) UnmarshalJSON(text []byte) error {
	var fixed struct {
		At      time.Time
		Seconds int64
		State   health.State
	}
	var figures map[string]any
	if err := json.Unmarshal(text, &fixed); err != nil {
		return err
	}
	*p = Point{At: fixed.At, Span: time.Duration(fixed.Seconds) * time.Second, State: fixed.State}
	err := json.Unmarshal(text, &figures)
	for s := range seriesCount {
		if value, ok := figures[series[s].name].(float64); ok {
			p.Add(s, value)
		}
	}
	return err
}

// WriteJSON writes {"points": [...], "events": [...]}, one record a line.
func (l *Log) WriteJSON(w io.Writer) error {
	out := bufio.NewWriter(w) // it keeps the first error for Flush
	var line []byte
	item := func(i int) []byte { return append(line[:0], ",\n"[1-min(i, 1):]...) }
	_, _ = out.WriteString(`{"points": [`)
	for i := range l.Points {
		line = l.Points[i].appendJSON(item(i))
		_, _ = out.Write(line)
	}
	_, _ = out.WriteString("\n], \"events\": [")
	for i, e := range l.Events {
		e.At = e.At.UTC()
		text, err := json.Marshal(e)
		if err != nil {
			return err
		}
		_, _ = out.Write(append(item(i), text...))
	}
	_, _ = out.WriteString("\n]}\n")
	return out.Flush()
}

// WriteCSV writes one table of points and events, in the order of writing.
func (l *Log) WriteCSV(w io.Writer) error {
	out := csv.NewWriter(w) // it keeps the first error for Error
	row := []string{"at", "seconds", "state"}
	const figures = 3
	for _, s := range series {
		row = append(row, s.name)
	}
	row = append(row, "event", "cause", "top_consumer", "message")
	_ = out.Write(row)
	for points, events := l.Points, l.Events; len(points)+len(events) > 0; _ = out.Write(row) {
		clear(row)
		if len(points) == 0 || len(events) > 0 && events[0].Order < points[0].Order {
			e := events[0]
			events, row[0] = events[1:], e.At.UTC().Format(time.RFC3339)
			top := ""
			if e.Holders != nil && len(e.Holders.List) > 0 {
				top = e.Holders.List[0].Name
			}
			copy(row[figures+seriesCount:], []string{cell(string(e.Kind)), cell(e.Cause), cell(top), cell(e.Message)})
			continue
		}
		p := &points[0]
		points = points[1:]
		row[0], row[1], row[2] = p.At.UTC().Format(time.RFC3339), strconv.Itoa(int(p.Span/time.Second)), p.State.String()
		for s := range seriesCount {
			if value, ok := p.Get(s); ok {
				row[figures+s] = string(appendValue(make([]byte, 0, 32), value))
			}
		}
	}
	out.Flush()
	return out.Error()
}

// cell makes outside text one plain line that no spreadsheet takes for a formula,
// not even one that splits at semicolons, as many locales do.
func cell(text string) string {
	parts := strings.Split(human.Text(text), ";")
	for i, part := range parts {
		if bare := strings.TrimLeft(part, ` "`); bare != "" && strings.Contains("=+-@", bare[:1]) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
