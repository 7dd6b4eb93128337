// Package configfile reads and writes the YAML file that declares a broker's
// configuration. It owns the syntax, and finds every mistake that needs no
// broker; what the objects mean is left to package declare.
package configfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"sluice/core/config"
	"sluice/core/declare"
)

const (
	maxFileBytes = 16 << 20
	// maxEntries bounds the keys and list items that are read, an alias's as often as it is used.
	maxEntries = 1_000_000
	// maxTextBytes likewise bounds their text, with that of the files and variables named.
	maxTextBytes = 32 << 20
	maxShown     = 20
)

// File is a configuration file that has no mistake.
type File struct {
	declare.Declaration

	name string
	// lines is parallel to Objects.
	lines []int
	// unset has the variables of the secrets that are kept, by object.
	unset map[int][]string
}

// Refusal words an error of the object at an index, starting with where it is declared.
func (f *File) Refusal(object int, cause error) error {
	if object < 0 || object >= len(f.lines) {
		return fmt.Errorf("%s: %w", f.name, cause)
	} else if unset := f.unset[object]; unset != nil {
		cause = fmt.Errorf("%w (not set: %s)", cause, strings.Join(unset, ", "))
	}
	return fmt.Errorf("%s:%d: %w", f.name, f.lines[object], cause)
}

// Mistakes is the error for a file that could be read, and is wrong. It quotes no secret.
type Mistakes struct {
	name string
	all  []mistake
}

type mistake struct {
	// line is 0 for the file as a whole.
	line int
	text string
}

func (m *Mistakes) Error() string {
	var lines []string
	for _, each := range m.all[:min(len(m.all), maxShown)] {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s:%d", m.name, each.line), ":0")+": "+each.text)
	}
	if len(m.all) > maxShown {
		lines = append(lines, fmt.Sprintf("and %d more", len(m.all)-maxShown))
	}
	return strings.Join(lines, "\n")
}

// Load reads a file, with the variables and files that it names.
func Load(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file, path, Sources{Getenv: os.Getenv, Dir: filepath.Dir(path)})
}

// Read is Load for a file that is open. name is for messages.
func Read(from io.Reader, name string, sources Sources) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(from, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	p := &parser{file: &File{name: name, unset: map[int][]string{}}, sources: sources, reported: map[mistake]bool{}}
	if root := p.document(text); root != nil {
		p.object(nil, root, root, "")
	}
	if at := commentedQueue.FindIndex(text); at != nil {
		p.fail(1+bytes.Count(text[:at[0]], []byte("\n")), "%s starts a comment; as a name it needs quotes", config.DefaultDeadMessageQueue)
	}
	if len(p.mistakes) == 0 && len(p.file.Objects) == 0 {
		p.fail(0, "it declares nothing; a file starts with msgVpns or managementUsers")
	}
	if len(p.mistakes) > 0 {
		slices.SortStableFunc(p.mistakes, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
		return nil, &Mistakes{name, p.mistakes}
	}
	return p.file, nil
}

// commentedQueue finds the one name of a queue that YAML would silently pass over.
var commentedQueue = regexp.MustCompile(`(?m)^ +` + config.DefaultDeadMessageQueue + `(:|\r?$)`)

// document returns the file's one document that is not empty, or nil.
func (p *parser) document(text []byte) (root *yaml.Node) {
	if len(text) > maxFileBytes {
		p.fail(0, "it is larger than %d MiB; apply it in parts", maxFileBytes>>20)
		return nil
	}
	loader, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithUniqueKeys(false))
	for err == nil {
		var document yaml.Node
		switch err = loader.Load(&document); {
		case err != nil || len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			p.fail(document.Content[0].Line, "a second document starts here; a file has only one")
			return nil
		default:
			root = document.Content[0]
		}
	}
	if errors.Is(err, io.EOF) {
		return root
	} else if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
		p.failSyntax(syntax, text)
	} else {
		p.fail(0, "%v", err)
	}
	return nil
}

// failSyntax adds the likely cause to the library's account, which is of its own state.
func (p *parser) failSyntax(syntax *yaml.LoadError, text []byte) {
	at, cause, lines := syntax.Mark.Line, syntax.Message, strings.Split(string(text), "\n")
	if syntax.Stage == yaml.ReaderStage {
		if bad := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) }); bad >= 0 {
			p.fail(bad+1, "this is not UTF-8; save the file in that encoding")
			return
		}
	}
	line := ""
	if at >= 1 && at <= len(lines) {
		line = lines[at-1]
	}
	pasted := slices.IndexFunc(lines[:min(at, len(lines))], func(line string) bool { return strings.Contains(line, ":\u00a0") })
	switch indent := line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))]; {
	case strings.Contains(indent, "\t"):
		cause = "a tab indents this line; YAML needs spaces"
	case strings.Contains(indent, "\u00a0"):
		cause = "a no-break space indents this line; YAML needs plain spaces"
	case strings.HasPrefix(strings.TrimLeft(line, "\ufeff "), "```"):
		cause = "this is a Markdown code fence; delete it"
	case pasted >= 0:
		at, cause = pasted+1, "a no-break space follows the colon; YAML needs a plain one"
	case strings.Contains(syntax.ContextMsg, "alias") || strings.Contains(cause, "unknown anchor"):
		cause = "this names no anchor; text that starts with * needs quotes" // and may be a password
	case strings.Contains(cause, "mapping values are not allowed"):
		cause += "; check the indentation, and the colon of the key above, or quote text that holds \": \""
	case syntax.ContextMark.Line != 0 && syntax.ContextMark.Line != at:
		cause += fmt.Sprintf(", %s that starts on line %d", syntax.ContextMsg, syntax.ContextMark.Line)
	}
	p.fail(at, "not YAML: %s", cause)
}
