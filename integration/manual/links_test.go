// Package manual tests README.md and the pages in docs: their links and, with the
// tag manual, the commands of the README and the tutorial.
package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/integration/harness"
)

const checkout = "../.."

var (
	fenced       = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	inlineCode   = regexp.MustCompile("`[^`\n]*`")
	link         = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Check(t, err)
	return string(content)
}

func docs(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob(checkout + "/docs/*.md")
	if len(pages) == 0 {
		t.Fatal("no pages", err)
	}
	return pages
}

// links returns the relative links of a page.
func links(page string) (targets []string) {
	prose := inlineCode.ReplaceAllString(fenced.ReplaceAllString(page, ""), "")
	for _, found := range link.FindAllStringSubmatch(prose, -1) {
		if !strings.Contains(found[1], "://") {
			targets = append(targets, found[1])
		}
	}
	return targets
}

// anchors returns those that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	for _, found := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		first := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-")
		anchor := first
		for n := 1; slices.Contains(all, anchor); n++ {
			anchor = fmt.Sprintf("%s-%d", first, n)
		}
		all = append(all, anchor)
	}
	return all
}

func TestLinksAndAnchorsAreFoundOutsideCode(t *testing.T) {
	page := "# Who? `Me`, too\n[a](a.md#b) `[c](d)` [e](https://f)\n```\n# no\n[g](h)\n```\n## Who me too\n![i\nj](k.png)"
	if got := links(page); !slices.Equal(got, []string{"a.md#b", "k.png"}) {
		t.Errorf("the links are %q", got)
	}
	if got := anchors(page); !slices.Equal(got, []string{"who-me-too", "who-me-too-1"}) {
		t.Errorf("the anchors are %q", got)
	}
}

func TestEveryLinkResolves(t *testing.T) {
	for _, page := range append(docs(t), checkout+"/README.md") {
		for _, target := range links(read(t, page)) {
			file, anchor, _ := strings.Cut(target, "#")
			path := page
			if file != "" {
				path = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s links to %s, which is missing", filepath.Base(page), target)
			} else if anchor != "" && !slices.Contains(anchors(read(t, path)), anchor) {
				t.Errorf("%s links to %s, and there is no such heading", filepath.Base(page), target)
			}
		}
	}
}

func TestReadmeLinksEveryPage(t *testing.T) {
	linked := links(read(t, checkout+"/README.md"))
	for _, page := range docs(t) {
		if name := "docs/" + filepath.Base(page); !slices.Contains(linked, name) {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}
