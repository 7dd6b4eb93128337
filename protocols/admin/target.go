package admin

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sluice/core/config"
)

// api is one of SEMP's views of the objects.
type api string

const (
	configAPI  api = "config"
	monitorAPI api = "monitor"
	actionAPI  api = "action"
)

func (a api) base() string { return "/SEMP/v2/" + string(a) }

// rawPath returns a path as it was sent. URL.EscapedPath alone would turn "a%2F>"
// into "a/%3E", because '>' should have been escaped.
func rawPath(u *url.URL) string { return cmp.Or(u.RawPath, u.EscapedPath()) }

// target is what a path names: a collection below parent, or one object in it.
type target struct {
	parent config.Path
	kind   *config.Kind
	name   string // empty for the collection
	// rest is what follows an object, if that is none of its configured collections.
	rest []string
	// older is set if the path has an older form's collection, and suffix if it has a kind's Suffix.
	older  *olderForm
	suffix string
}

func (t target) path() config.Path { return t.parent.Child(t.kind, t.name) }

// parseTarget reads a raw path below an API's base. It splits before it decodes,
// since names hold slashes.
func parseTarget(raw string) (target, error) {
	t := target{kind: config.Broker}
	for i, segment := range strings.Split(raw, "/") {
		if at := strings.LastIndexByte(segment, ','); i%2 == 1 && t.kind.Suffix != nil && at >= 0 && slices.Contains(t.kind.Suffix.Choices, segment[at+1:]) {
			segment, t.suffix = segment[:at], segment[at+1:]
		}
		text, err := url.PathUnescape(segment)
		switch child, older := childOf(t.kind, text); {
		case err != nil:
			return t, invalidPath.with("%v", err)
		case text == "":
			return t, invalidPath.with("the path has an empty segment; a '/' within a name is written %%2F")
		case t.rest != nil || i%2 == 0 && child == nil:
			if t.rest = append(t.rest, text); i == 0 {
				return t, t.unknown()
			}
		case i%2 == 1:
			t.name = text
		case i == 0:
			t.kind = child
		default:
			t = target{parent: t.path(), kind: child, older: older, suffix: t.suffix}
		}
	}
	return t, nil
}

var errNoReplay = notSupported.with("Sluice has no replay log")

// unknown is the error for a path whose rest names nothing.
func (t target) unknown() error {
	if t.kind == config.VPN && t.rest[0] == "replayLogs" {
		return errNoReplay
	}
	return invalidPath.with("%s has no collection %.80q; a '/' within a name is written %%2F", t.kind.One(), strings.Join(t.rest, "/"))
}

// formatPath is the inverse of parseTarget, for an object.
func formatPath(path config.Path) string {
	var segments []string
	for _, step := range path {
		parts := step.Kind.SplitName(step.Name)
		for i := range parts {
			parts[i] = url.PathEscape(parts[i])
		}
		if step.Kind.Suffix != nil {
			parts = append(parts, step.Kind.Suffix.Default.(string))
		}
		segments = append(segments, step.Kind.Collection, strings.Join(parts, ","))
	}
	return strings.Join(segments, "/")
}

// methods returns those that the API takes on a target.
func (a api) methods(t target) []string {
	switch {
	case a == monitorAPI:
		return []string{http.MethodGet}
	case a == actionAPI:
		return []string{http.MethodPut}
	case t.name == "":
		return []string{http.MethodGet, http.MethodPost}
	case len(t.kind.Attributes) == 0:
		return []string{http.MethodGet, http.MethodDelete}
	}
	return []string{http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodDelete}
}
