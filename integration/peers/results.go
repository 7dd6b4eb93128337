//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// metric is a figure's key in the raw results.
type metric string

// A cost is for one delivery. cpu is that of all nodes, and firstCPU that of the one the publishers use.
const (
	rate            metric = "rate"
	cpu             metric = "cpu"
	firstCPU        metric = "firstCpu"
	allocations     metric = "allocations"
	crossings       metric = "crossingsPerMillion"
	deliveryP50     metric = "deliveryP50"
	deliveryP99     metric = "deliveryP99"
	ackP50          metric = "ackP50"
	ackP99          metric = "ackP99"
	idleKiB         metric = "idleKiB"
	idleKiBAtMost   metric = "idleKiBAtMost"
	mostConnections metric = "mostConnections"
	steadyRate      metric = "steadyRate"
	fillRate        metric = "fillRate"
	drainRate       metric = "drainRate"
	peakMiB         metric = "peakMiB"
	diskMiB         metric = "diskMiB"
	readySeconds    metric = "readySeconds"
)

var units = map[metric]string{
	rate: "/s", steadyRate: "/s", fillRate: "/s", drainRate: "/s", firstCPU: " µs", deliveryP50: " µs", ackP50: " µs",
	idleKiB: " KiB", idleKiBAtMost: " KiB", peakMiB: " MiB", diskMiB: " MiB", readySeconds: " s",
}

// results are by the name of a row.
type results map[string]*record

// record is one measurement of a row. It is replaced whole, since figures from different times do not compare.
type record struct {
	Flags    string            `json:"flags"`
	Hardware string            `json:"hardware"`
	Versions map[string]string `json:"versions"`
	// Figures has each run's, by series.
	Figures  map[string]map[metric][]float64 `json:"figures"`
	Failures map[string]string               `json:"failures,omitempty"`
}

func (r *record) add(series string, f figures, err error) {
	if err != nil {
		r.Failures[series] = err.Error()
		delete(r.Figures, series)
		return
	}
	if r.Figures[series] == nil {
		r.Figures[series] = map[metric][]float64{}
	}
	for m, value := range f {
		r.Figures[series][m] = append(r.Figures[series][m], float64(int64(value*1000+0.5))/1000)
	}
}

// median reports false for a figure that was not measured.
func (r *record) median(f figure) (float64, bool) {
	if r == nil || len(r.Figures[f.series][f.metric]) == 0 {
		return 0, false
	}
	return median(r.Figures[f.series][f.metric]), true
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

const startMarker, endMarker = "<!-- make bench: start -->\n", "<!-- make bench: end -->\n"

// publish adds rows to the raw results beside a document, and rewrites its figures and chart from those.
func publish(doc string, measured results) error {
	text, err := os.ReadFile(doc)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), startMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return fmt.Errorf("%s lacks the lines %q and %q", doc, startMarker, endMarker)
	}
	stem, all := strings.TrimSuffix(doc, ".md"), results{}
	raw, err := os.ReadFile(stem + ".json")
	if err == nil {
		err = json.Unmarshal(raw, &all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s.json: %w", stem, err)
	}
	for name, r := range measured {
		// The reasons, which name this machine's folders and addresses, are only printed.
		kept := *r
		kept.Failures = map[string]string{}
		for series := range r.Failures {
			kept.Failures[series] = "failed"
		}
		all[name] = &kept
	}

	var lines []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if raw, err = json.Marshal(all[name]); err != nil {
			return err
		}
		lines = append(lines, fmt.Sprintf("%q: %s", name, raw))
	}
	report := fmt.Sprintf("![Delivered messages per second, by broker](%s.svg)\n\n%s%s", filepath.Base(stem), all.tables(true), all.method())
	return errors.Join(
		os.WriteFile(stem+".json", []byte("{\n"+strings.Join(lines, ",\n")+"\n}\n"), 0o644),
		os.WriteFile(stem+".svg", []byte(all.chart()), 0o644),
		os.WriteFile(doc, []byte(before+startMarker+report+endMarker+after), 0o644))
}
