package config

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/configuration.md from the schema")

const referenceFile = "../../docs/configuration.md"

const referenceIntro = `# Configuration reference

Every configuration object, with its attributes. [Management](management.md) says how to read and change them; the
paths here are below ` + "`/SEMP/v2/config`" + `. A new object is closed by default: disabled, with no ports and no rights.

This page is generated from the schema in ` + "`core/config` by `go test ./core/config -update`" + `.
`

func TestReferenceIsUpToDate(t *testing.T) {
	var page strings.Builder
	page.WriteString(referenceIntro)
	for _, k := range allKinds(Broker) {
		writeKind(&page, k)
	}
	if *update {
		if err := os.WriteFile(referenceFile, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(referenceFile)
	if err != nil {
		t.Fatal(err)
	}
	if string(stored) != page.String() {
		t.Error("docs/configuration.md is out of date: run go test ./core/config -update")
	}
}

// allKinds returns the kinds below k, parents first.
func allKinds(k *Kind) (kinds []*Kind) {
	for _, child := range k.Children {
		kinds = append(append(kinds, child), allKinds(child)...)
	}
	return kinds
}

func writeKind(page *strings.Builder, k *Kind) {
	path := ""
	for step := k; step != Broker; step = step.Parent {
		path = "/" + step.Collection + "/{" + strings.Join(step.NameAttributes(), "},{") + "}" + path
	}
	fmt.Fprintf(page, "\n## %s%s\n\n`%s`\n\nName: %s.\n", strings.ToUpper(k.Noun[:1]), k.Noun[1:], path, k.Naming)
	var rows, fixed []string
	for _, a := range k.Attributes {
		byDefault, _ := json.Marshal(a.Default)
		if a.Fixed {
			fixed = append(fixed, fmt.Sprintf("| `%s` | `%s` |\n", a.Name, byDefault))
		} else {
			rows = append(rows, fmt.Sprintf("| `%s` | `%s` | %s | %s |\n", a.Name, byDefault, allowedValues(a), a.Doc))
		}
	}
	if rows != nil {
		page.WriteString("\n| Attribute | Default | Values | Meaning |\n|---|---|---|---|\n" + strings.Join(rows, ""))
	}
	if fixed != nil {
		page.WriteString("\n<details><summary>SEMP attributes that have no effect, and are accepted only at one value</summary>\n\n" +
			"| Attribute | Value |\n|---|---|\n" + strings.Join(fixed, "") + "\n</details>\n")
	}
}

func allowedValues(a *Attribute) string {
	switch a.Default.(type) {
	case bool:
		return "boolean"
	case int64:
		return fmt.Sprintf("%d to %d", a.Min, a.Max)
	}
	switch {
	case a.Choices != nil:
		return "`" + strings.Join(a.Choices, "`, `") + "`"
	case a.WriteOnly:
		return fmt.Sprintf("up to %d characters; write-only", a.Max)
	}
	return fmt.Sprintf("up to %d characters", a.Max)
}
