//go:build manual

package manual

import (
	"regexp"
	"strings"
	"testing"
)

// A step is an sh block of a page, with the plain block right after it as its
// output. A comment on the line above may say how it is run:
//
//	<!-- terminal NAME -->  It keeps running, after Ctrl-C to the last of that name.
//	                        Only a part of its output is shown.
//	<!-- only SOURCE -->    It is for those who have a "clone", or an "archive".
//	<!-- eventually -->     It changes nothing, and is repeated until it gives the output.
type step struct {
	how, which       string
	commands, output string
}

var stepSyntax = regexp.MustCompile("(?ms)(?:^<!-- (\\w+) ?(\\w*) -->\n)?^```sh\n(.*?)^```\n(?:\n```\n(.*?)^```\n)?")

func steps(t *testing.T, page string) (all []step) {
	t.Helper()
	for _, found := range stepSyntax.FindAllStringSubmatch(page, -1) {
		all = append(all, step{found[1], found[2], found[3], found[4]})
	}
	if len(all) == 0 || len(all) != strings.Count(page, "```sh") {
		t.Fatalf("found %d steps in %d blocks", len(all), strings.Count(page, "```sh"))
	}
	return all
}

var (
	spaces = regexp.MustCompile(" +")
	// A command reports its progress only if the machine is slow enough.
	progress = regexp.MustCompile(`(?m)^sluice: .* \((\d+m)?\d+s\)\n`)
)

// shows reports whether output is the step's, whatever the width of its columns.
// "…" is any text within a line or, on a line of its own, any lines.
func (s step) shows(output string) bool {
	output = progress.ReplaceAllString(output, "")
	pattern := ""
	for line := range strings.Lines(spaces.ReplaceAllString(s.output, " ")) {
		if line == "…\n" {
			pattern += "(.*\n)*"
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")
		}
	}
	if s.how != "terminal" {
		pattern = "^" + pattern + "$"
	}
	return regexp.MustCompile(pattern).MatchString(spaces.ReplaceAllString(output, " "))
}

func TestOnlyTheOutputShownMatches(t *testing.T) {
	shown := steps(t, "```sh\ntrue\n```\n\n```\na  … c.\n…\nend\n```\n")[0]
	for output, want := range map[string]bool{
		"a b c.\nend\n":                        true,
		"a    b c.\nx\ny\nend\n":               true,
		"a b\nb c.\nend\n":                     false,
		"a b cd\nend\n":                        false,
		"x\na b c.\nend\n":                     false,
		"a b c.\nend\nx\n":                     false,
		"sluice: applying (2s)\na b c.\nend\n": true,
		"":                                     false,
	} {
		if shown.shows(output) != want {
			t.Errorf("%q matches: %t", output, !want)
		}
	}
	if (step{}).shows("a warning\n") {
		t.Error("a step that shows no output may have some")
	}
}
