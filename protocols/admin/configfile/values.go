package configfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"sluice/core/config"
	"sluice/core/declare"
)

// Sources are where the values come from that a file does not hold itself.
type Sources struct {
	Getenv func(name string) string
	// Dir is the folder at which a relative path starts.
	Dir string
}

// The keys of a value that comes from elsewhere.
const (
	envKey, fileKey, hashKey = "env", "file", "hash"
	orKeepKey                = "orKeep"
)

var shellVariable = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:?-.*)?\}$`)

func (p *parser) attribute(o *declare.Object, index int, a *config.Attribute, e entry) {
	var (
		value any
		err   error
	)
	if _, isThreshold := a.Default.(config.Threshold); isThreshold {
		value = p.threshold(e)
	} else if source, ok := p.source(e, a); !ok {
		return
	} else if source.unset != "" {
		o.Kept, p.file.unset[index] = append(o.Kept, a.Name), append(p.file.unset[index], source.unset)
		return
	} else if source.hashed {
		value, o.Hashes = config.Hash(source.text), map[string]config.Hash{a.Name: config.Hash(source.text)}
	} else {
		value, err = ParseValue(a, source.text)
	}
	if err == nil {
		err = a.Check(value)
	}
	if err != nil {
		p.fail(e.at.Line, "%v", err)
	} else if _, hashed := value.(config.Hash); !hashed {
		o.Attributes[a.Name] = value
	}
}

func (p *parser) threshold(e entry) map[string]any {
	parts := map[string]any{}
	for _, part := range p.section(e.value, e.key) {
		parts[part.key], _ = strconv.Atoi(part.value.Value) // Check takes nothing but the default
	}
	return parts
}

// sourced is the text of a value, wherever it came from.
type sourced struct {
	text   string
	hashed bool
	// unset is the variable of a secret that is to be kept.
	unset string
}

func (p *parser) source(e entry, a *config.Attribute) (s sourced, ok bool) {
	if e.value.Kind != yaml.MappingNode {
		s.text, ok = p.text(e.value, e.key)
		if ok && isNull(e.value) {
			p.fail(e.at.Line, "%s is null; leave it out, or quote it if it is text", e.key)
			return s, false
		} else if variable := shellVariable.FindStringSubmatch(s.text); variable != nil && e.value.Style&yaml.TaggedStyle == 0 {
			p.fail(e.at.Line, "%s: variables are not expanded in text; write {env: %s}", e.key, variable[1])
			return s, false
		}
		return s, ok
	}
	given := map[string]string{}
	for _, part := range p.mapping(e.value, 0) {
		if part.key != envKey && part.key != fileKey && part.key != hashKey && part.key != orKeepKey {
			// The key is not quoted, as it may be a password that starts with a brace.
			p.fail(e.at.Line, "%s takes a value, {env: NAME} or {file: PATH}%s", e.key, didYouMean(part.key, envKey, fileKey, hashKey, orKeepKey))
			return s, false
		} else if given[part.key], ok = p.text(part.value, part.key); !ok {
			return s, false
		}
	}
	s, err := p.sources.fetch(given, a)
	if err != nil {
		p.fail(e.at.Line, "%s: %v", e.key, err)
	}
	return s, err == nil && p.afford(s.text)
}

func (from Sources) fetch(given map[string]string, a *config.Attribute) (s sourced, err error) {
	orKeep := false
	if text, ok := given[orKeepKey]; ok {
		if orKeep, ok = parseBool(text); !ok || !a.WriteOnly || given[envKey] == "" {
			return s, errors.New("orKeep is true or false, and goes with env for a secret")
		}
		delete(given, orKeepKey)
	}
	switch {
	case len(given) != 1:
	case given[hashKey] != "":
		return sourced{text: given[hashKey], hashed: true}, nil
	case given[fileKey] != "":
		path := given[fileKey]
		if !filepath.IsAbs(path) {
			path = filepath.Join(from.Dir, path)
		}
		s.text, err = ReadValue(path)
		return s, err
	case given[envKey] != "":
		switch s.text = strings.TrimRight(from.Getenv(given[envKey]), "\r\n"); {
		case !utf8.ValidString(s.text):
			err = fmt.Errorf("the variable %.80s is not UTF-8", given[envKey])
		case s.text == "" && !orKeep:
			err = fmt.Errorf("the variable %.80s is not set, or empty", given[envKey])
		case s.text == "":
			s.unset = given[envKey]
		}
		return s, err
	}
	return s, errors.New("name one source, as in {env: NAME} or {file: PATH}")
}

const maxValueBytes = 1 << 20

// ReadValue returns the text in a file, without the byte-order mark and line endings that an editor adds.
func ReadValue(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return ReadValueFrom(file, path)
}

// ReadValueFrom is ReadValue for a file that is open.
func ReadValueFrom(from io.Reader, name string) (string, error) {
	content, err := io.ReadAll(io.LimitReader(from, maxValueBytes+1))
	text := strings.TrimRight(strings.ReplaceAll(strings.TrimPrefix(string(content), "\ufeff"), "\r\n", "\n"), "\r\n")
	switch {
	case err != nil:
		return "", err
	case len(content) > maxValueBytes:
		return "", fmt.Errorf("%s is larger than %d MiB", name, maxValueBytes>>20)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s is not UTF-8 text", name)
	case text == "":
		return "", fmt.Errorf("%s is empty", name)
	}
	return text, nil
}

// wholeNumber has neither commas nor points, which mean different things in different countries.
var wholeNumber = regexp.MustCompile(`^[+-]?\d+(_\d+)*$`)

// ParseValue reads text as a value of the attribute's type. Attribute.Check judges the result.
func ParseValue(a *config.Attribute, text string) (any, error) {
	switch trimmed := strings.TrimSpace(text); a.Default.(type) {
	case bool:
		if value, ok := parseBool(trimmed); ok {
			return value, nil
		}
		return nil, fmt.Errorf("%s must be true or false, not %.40q", a.Name, text)
	case int64:
		value, err := strconv.ParseInt(strings.ReplaceAll(trimmed, "_", ""), 10, 64)
		if err != nil || !wholeNumber.MatchString(trimmed) {
			return nil, fmt.Errorf("%s must be a whole number in plain digits, not %.40q. %s", a.Name, text, a.Doc)
		}
		return value, nil
	}
	return text, nil
}

func parseBool(text string) (value, ok bool) {
	value, ok = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}[strings.ToLower(text)]
	return value, ok
}
