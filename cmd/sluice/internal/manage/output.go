package manage

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/width"

	"sluice/cmd/sluice/internal/pubsub"
	"sluice/cmd/sluice/internal/terminal"
)

// output is standard output. It keeps the first error, which fails the command.
type output struct {
	to  io.Writer
	err error
}

func (o *output) write(text string) {
	if o.err == nil {
		_, o.err = io.WriteString(o.to, text)
	}
}

// line writes one. A user's text in it should have been through readable.
func (o *output) line(format string, args ...any) {
	o.write(pubsub.Harmless(fmt.Sprintf(format, args...)) + "\n")
}

// json writes a value, on one line if indent is empty.
func (o *output) json(value any, indent string) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // all of it came from JSON
	o.write(string(pubsub.AppendHarmlessJSON(nil, encoded.Bytes())))
}

// answer writes value if JSON is wanted, and otherwise calls forPeople.
func (s *session) answer(value any, forPeople func()) {
	if s.json {
		s.out.json(value, "  ")
	} else {
		forPeople()
	}
}

var readable = pubsub.Readable

// column is one of a table, or a line of an object's details. Its text is escaped later.
type column struct {
	title   string
	text    func(record) string
	numeric bool
}

func textColumn(title, attribute string) column {
	return column{title, func(r record) string { return r.text(attribute) }, false}
}

func numberColumn(title, attribute string) column {
	return column{title, func(r record) string { return r.text(attribute) }, true}
}

func bytesColumn(title, attribute string) column {
	return column{title, func(r record) string { return size(r.number(attribute)) }, true}
}

func timeColumn(title, attribute string) column {
	return column{title, func(r record) string {
		if r.number(attribute) == 0 {
			return ""
		}
		return time.Unix(r.number(attribute), 0).Format(time.DateTime)
	}, false}
}

// countsColumn is for an object of counts by reason.
func countsColumn(title, attribute string) column {
	return column{title, func(r record) string {
		var parts []string
		for _, reason := range slices.Sorted(maps.Keys(r.part(attribute))) {
			if n := r.part(attribute).number(reason); n != 0 {
				parts = append(parts, fmt.Sprintf("%s: %d", reason, n))
			}
		}
		return strings.Join(parts, ", ")
	}, false}
}

var stateColumn = column{"State", func(r record) string { return choose(r.flag("enabled"), "enabled", "disabled") }, false}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// cells returns a record's row, in which an empty one is a dash.
func cells(columns []column, r record) []string {
	row := make([]string, len(columns))
	for i, c := range columns {
		text := c.text(r)
		row[i] = choose(text == "", "-", readable(text))
	}
	return row
}

func (o *output) table(columns []column, records []record) {
	rows := make([][]string, len(records))
	for i, r := range records {
		rows[i] = cells(columns, r)
	}
	o.rows(columns, rows)
}

// maxColumnWidth keeps one long name from pushing every row aside.
const maxColumnWidth = 60

func (o *output) rows(columns []column, rows [][]string) {
	titles, widths := make([]string, len(columns)), make([]int, len(columns))
	for i, c := range columns {
		titles[i], widths[i] = strings.ToUpper(c.title), len(c.title)
		for _, row := range rows {
			widths[i] = max(widths[i], min(maxColumnWidth, widthOf(row[i])))
		}
	}
	var b strings.Builder
	for _, row := range append([][]string{titles}, rows...) {
		line := ""
		for i, cell := range row {
			padding := strings.Repeat(" ", max(0, widths[i]-widthOf(cell)))
			line += choose(columns[i].numeric, padding+cell, cell+padding) + "  "
		}
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	o.write(b.String())
}

// widthOf counts the cells that text takes on a terminal.
func widthOf(text string) (n int) {
	for _, r := range text {
		if n++; slices.Contains([]width.Kind{width.EastAsianWide, width.EastAsianFullwidth}, width.LookupRune(r).Kind()) {
			n++
		}
	}
	return n
}

// details writes a line for each column that has text.
func (o *output) details(columns []column, r record) {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.text(r) == "" })
	widest := 0
	for _, c := range columns {
		widest = max(widest, len(c.title))
	}
	for _, c := range columns {
		o.line("%-*s  %s", widest+1, c.title+":", readable(c.text(r)))
	}
}

// section is a table after a blank line, unless it would be empty.
func (o *output) section(columns []column, records []record) {
	if len(records) > 0 {
		o.line("")
		o.table(columns, records)
	}
}

func size(bytes int64) string {
	if bytes < 1<<10 {
		return fmt.Sprintf("%d B", bytes)
	}
	value, units := float64(bytes)/(1<<10), "KMGT"
	for ; value >= 1<<10 && len(units) > 1; units = units[1:] {
		value /= 1 << 10
	}
	return fmt.Sprintf("%.1f %ciB", value, units[0])
}

func count[N int | int64](n N, noun string) string { return terminal.Count(n, noun) }

// shorten cuts text to that many characters.
func shorten(text string, limit int) string {
	if short := fmt.Sprintf("%.*s", limit, text); short != text {
		return short + "…"
	}
	return text
}
