//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// number has three significant digits or more, and commas between thousands.
func number(value float64) string {
	switch {
	case value < 10:
		return fmt.Sprintf("%.2f", value)
	case value < 100:
		return fmt.Sprintf("%.1f", value)
	}
	digits := fmt.Sprintf("%.0f", value)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func tableLine(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// tables returns Markdown. If complete, it also lists the targets of rows that were not measured.
func (all results) tables(complete bool) string {
	var targets, loads strings.Builder
	for _, r := range rows {
		result := all[r.name]
		for _, l := range r.lines {
			if result != nil || complete {
				targets.WriteString(tableLine(result.judge(l)...))
			}
		}
		if result != nil && r.script == nil {
			loads.WriteString(result.loads(r))
		}
	}
	text := "| Work | Sluice | Beside | Ratio | Target | Met |\n|---|--:|--:|--:|---|---|\n" + targets.String() + "\n"
	if loads.Len() > 0 {
		text += "| Load | Broker | Messages/s | CPU, µs each | To delivery, p50 / p99 µs | To ack, p50 / p99 µs |\n|---|---|--:|--:|--:|--:|\n" + loads.String() + "\n"
	}
	return text
}

// judge returns a line's cells. A target is met or not only if all of its figures were measured.
func (r *record) judge(l line) []string {
	var own, beside, ratio, target, met string
	unit := units[l.of.metric]
	value, known := r.median(l.of)
	if own = r.absence(l.of); known {
		own = number(value) + unit
	}
	if len(l.beside) > 0 {
		other := slices.MinFunc(l.beside, func(a, b figure) int {
			x, _ := r.median(a)
			y, _ := r.median(b)
			return int(x - y)
		})
		least, otherKnown := r.median(other)
		if beside = r.absence(other); otherKnown {
			beside = number(least) + unit
		}
		if other.series != l.of.series {
			beside = strings.TrimPrefix(other.series, "Sluice, ") + ": " + beside
		}
		if known, unit = known && least > 0, "x"; known {
			value /= least
			ratio = number(value) + unit
		}
	}
	if l.atLeast > 0 {
		target = "at least " + strconv.FormatFloat(l.atLeast, 'f', -1, 64) + unit
	} else if l.atMost > 0 {
		target = "at most " + strconv.FormatFloat(l.atMost, 'f', -1, 64) + unit
	}
	if target != "" && known {
		if met = "yes"; value < l.atLeast || l.atMost > 0 && value > l.atMost {
			met = "**no**"
		}
	}
	return []string{l.work, own, beside, ratio, target, met}
}

func (r *record) absence(f figure) string {
	if r != nil && r.Failures[f.series] != "" {
		return "failed"
	}
	return "not measured"
}

// loads returns a table line for each of a row's series that was run.
func (r *record) loads(of row) (text string) {
	title := of.title
	for _, s := range of.series {
		cell := func(metrics ...metric) string {
			var numbers []string
			for _, m := range metrics {
				if value, known := r.median(figure{s.name, m}); known {
					numbers = append(numbers, number(value))
				}
			}
			return strings.Join(numbers, " / ")
		}
		switch {
		case r.Failures[s.name] != "":
			text += tableLine(title, s.name, "failed", "", "", "")
		case r.Figures[s.name] != nil:
			text += tableLine(title, s.name, cell(rate), cell(cpu), cell(deliveryP50, deliveryP99), cell(ackP50, ackP99))
		default:
			continue
		}
		title = ""
	}
	return text
}

// method lists the commands, versions and hardware of all rows, which may have been measured apart.
func (all results) method() (text string) {
	distinct := func(of func(*record) string) (values []string, rowsOf map[string][]string) {
		rowsOf = map[string][]string{}
		for _, r := range rows {
			if all[r.name] == nil {
				continue
			}
			if value := of(all[r.name]); value != "" {
				if rowsOf[value] == nil {
					values = append(values, value)
				}
				rowsOf[value] = append(rowsOf[value], r.name)
			}
		}
		return values, rowsOf
	}
	flags, rowsOf := distinct(func(r *record) string { return r.Flags })
	for _, each := range flags {
		text += fmt.Sprintf("- Command: `make bench ARGS=\"%s -rows %s\"`\n", each, strings.Join(rowsOf[each], ","))
	}
	for _, p := range products {
		if versions, _ := distinct(func(r *record) string { return r.Versions[p.name] }); len(versions) > 0 {
			text += fmt.Sprintf("- %s %s: %s.\n", p.name, strings.Join(versions, ", "), p.settings)
		}
	}
	machines, _ := distinct(func(r *record) string { return r.Hardware })
	for _, machine := range machines {
		text += "- Hardware, shared by all nodes and the load generator: " + machine + ".\n"
	}
	return text
}
