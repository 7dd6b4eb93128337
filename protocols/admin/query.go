package admin

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultPageSize = 10
	maxPageSize     = 1000
	// maxListEntries bounds select and where, which are evaluated for each object.
	maxListEntries = 256
)

// query is a request's parameters.
type query struct {
	count int
	// from is the name at which the page starts. A name rather than a position,
	// so that changes between pages neither skip nor repeat an object.
	from       string
	selection  selection
	conditions conditions
}

func parseQuery(raw string, listing bool) (query, error) {
	q := query{count: defaultPageSize}
	parameters, err := url.ParseQuery(raw)
	if err != nil {
		return q, parseError.with("the query: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if !listing && name != "select" {
			return q, invalidParameter.with("the only query parameter here is select, not %.80q", name)
		}
		if err := q.set(name, strings.Join(parameters[name], ",")); err != nil {
			return q, err
		}
	}
	return q, nil
}

func (q *query) set(name, value string) (err error) {
	entries := strings.FieldsFunc(value, func(r rune) bool { return r == ',' })
	if len(entries) > maxListEntries {
		return invalidParameter.with("%.80q has more than %d entries", name, maxListEntries)
	}
	switch name {
	case "count":
		if q.count, err = strconv.Atoi(value); err != nil || q.count < 1 {
			return invalidParameter.with("count must be a whole number from 1, not %.80q", value)
		}
		q.count = min(q.count, maxPageSize)
	case "cursor":
		from, err := base64.RawURLEncoding.DecodeString(value)
		if err != nil {
			return invalidParameter.with("cursor must be the cursorQuery of an earlier page")
		}
		q.from = string(from)
	case "select":
		q.selection = parseSelection(entries)
	case "where":
		q.conditions, err = parseConditions(entries)
	default:
		err = invalidParameter.with("there is no query parameter %.80q; there are count, cursor, select and where", name)
	}
	return err
}

// check finds, on a sample, the mistakes that a collection without objects would hide.
func (q *query) check(sample view) error {
	_, err := q.conditions.hold(sample)
	return cmp.Or(err, q.selection.apply(&sample))
}

// nextPage returns the way to the page that starts at the named object.
func nextPage(r *http.Request, from string) *paging {
	cursor, parameters := base64.RawURLEncoding.EncodeToString([]byte(from)), r.URL.Query()
	parameters.Set("cursor", cursor)
	return &paging{CursorQuery: cursor, NextPageURI: origin(r) + rawPath(r.URL) + "?" + parameters.Encode()}
}

// matches reports whether text fits a pattern in which '*' stands for any run of
// characters. Unlike in path.Match, that includes '/', and nothing else is special.
func matches(pattern, text string) bool {
	literal, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return text == literal
	}
	text, found := strings.CutPrefix(text, literal)
	for found {
		if literal, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, literal)
		}
		_, text, found = strings.Cut(text, literal)
	}
	return false
}
