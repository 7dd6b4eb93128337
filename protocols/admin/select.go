package admin

import "strings"

// selection is the select parameter: patterns of the attributes to show, or all
// if there are none, and of those to leave out. "a.b" is b within a.
type selection struct{ included, excluded []string }

func parseSelection(entries []string) (s selection) {
	for _, entry := range entries {
		if pattern, excludes := strings.CutPrefix(strings.TrimSpace(entry), "-"); excludes {
			s.excluded = append(s.excluded, pattern)
		} else {
			s.included = append(s.included, pattern)
		}
	}
	return s
}

// apply narrows a view's data. A pattern may also name one of its collections,
// such as msgs.count, which are shown in any case.
func (s selection) apply(v *view) error {
	for _, patterns := range [][]string{s.included, s.excluded} {
		for _, pattern := range patterns {
			if !hasMatch(v.data, pattern) && !hasMatch(v.collections, pattern) {
				return invalidParameter.with("select: %.80q matches no attribute", pattern)
			}
		}
	}
	if s.included != nil {
		v.data = narrow(v.data, s.included, true)
	}
	if s.excluded != nil {
		v.data = narrow(v.data, s.excluded, false)
	}
	return nil
}

func hasMatch(data attributes, pattern string) bool {
	outer, inner, nested := strings.Cut(pattern, ".")
	for name, value := range data {
		within, _ := value.(attributes)
		// A count by reason has only the reasons that have occurred.
		if matches(outer, name) && (!nested || strings.HasSuffix(name, "ByReason") || hasMatch(within, inner)) {
			return true
		}
	}
	return false
}

// narrow returns the attributes that match a pattern, or with keep false the others.
func narrow(data attributes, patterns []string, keep bool) attributes {
	narrowed := attributes{}
	for name, value := range data {
		var whole bool
		var within []string
		for _, pattern := range patterns {
			switch outer, inner, nested := strings.Cut(pattern, "."); {
			case !matches(outer, name):
			case nested:
				within = append(within, inner)
			default:
				whole = true
			}
		}
		if object, ok := value.(attributes); ok && !whole && within != nil {
			narrowed[name] = narrow(object, within, keep)
		} else if whole == keep {
			narrowed[name] = value
		}
	}
	return narrowed
}
