//go:build linux

// Command peers benchmarks Sluice side by side with other brokers, and writes the
// figures into docs/performance.md. `make bench` runs it.
//
// Single runs on a shared machine vary widely, so the brokers take turns at each
// row's work, and only the ratios within one row mean much. Each row starts its
// brokers afresh, with empty folders and on loopback addresses of their own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// options are the command line.
type options struct {
	sluice, installed, doc, profiles string
	rows, brokers, series            string
	runs, longRuns                   int
	duration                         time.Duration
	scale                            float64
	print                            bool
}

func main() {
	var o options
	flag.StringVar(&o.rows, "rows", "all", "the rows to measure, with commas, or none to only write the document: "+strings.Join(rowNames(), ", "))
	flag.StringVar(&o.brokers, "peers", "all", "the brokers to run beside Sluice, with commas, or none: "+strings.Join(peerNames, ", "))
	flag.StringVar(&o.series, "series", "", "run only the lines of a row whose name has this `text`, such as SMF; implies -print")
	flag.IntVar(&o.runs, "runs", 5, "runs of each timed load")
	flag.DurationVar(&o.duration, "duration", 2*time.Second, "length of each")
	flag.IntVar(&o.longRuns, "long-runs", 1, "runs of the rows idle, backlog, pinned and failover")
	flag.Float64Var(&o.scale, "scale", 1, "`fraction` of the connections, subscriptions, backlogs and bytes that rows name; below 1 it implies -print")
	flag.BoolVar(&o.print, "print", false, "only print the figures, and leave the document alone")
	flag.StringVar(&o.profiles, "profile", "", "`folder` for profiles of Sluice, which needs the build tag profile; implies -print")
	flag.StringVar(&o.sluice, "sluice", "bin/sluice", "the `binary`, which also generates the load")
	flag.StringVar(&o.installed, "installed", "bin/peers", "the `folder` that install.sh filled")
	flag.StringVar(&o.doc, "doc", "docs/performance.md", "the `document`; the raw results (.json) and the chart (.svg) lie beside it")
	flag.Parse()
	o.print = o.print || o.scale != 1 || o.profiles != "" || o.series != ""

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(1)
	}
}

// choose returns the names in a list, which may also be all or none.
func choose(list string, known []string) ([]string, error) {
	switch list {
	case "all":
		return known, nil
	case "none":
		return nil, nil
	}
	names := strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " ")))
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
		}
	}
	return names, nil
}

func (o options) run(ctx context.Context) error {
	chosen, badRows := choose(o.rows, rowNames())
	peers, badPeers := choose(o.brokers, peerNames)
	if err := errors.Join(badRows, badPeers); err != nil {
		return err
	} else if o.runs < 1 || o.longRuns < 1 || o.duration <= 0 || o.scale <= 0 || o.scale > 1 || flag.NArg() > 0 {
		return errors.New("runs and durations must be positive, the scale at most 1, and every argument a flag; see -help")
	}
	l, err := newLab(o, peers)
	if err != nil {
		return err
	}
	defer os.RemoveAll(l.dir)

	measured, failures := results{}, []error(nil)
	for _, r := range rows {
		if !slices.Contains(chosen, r.name) {
			continue
		}
		record := l.measure(ctx, r)
		if ctx.Err() != nil {
			failures = append(failures, context.Cause(ctx))
			break
		}
		measured[r.name] = record
		for series, reason := range record.Failures {
			failures = append(failures, fmt.Errorf("%s, %s: %s", r.name, series, reason))
		}
		if !o.print { // Row by row, so that an interruption loses only one.
			failures = append(failures, publish(o.doc, measured))
		}
	}
	if len(chosen) == 0 && !o.print {
		return publish(o.doc, measured)
	}
	if o.scale != 1 {
		fmt.Printf("Every count and size is %g of what its line says.\n\n", o.scale)
	}
	fmt.Print(measured.tables(false))
	return errors.Join(failures...)
}
