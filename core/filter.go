package core

import "strings"

// Syntax is the dialect in which a filter is written.
type Syntax uint8

// Filter dialects. The values are stored in the spool.
const (
	// SMF has "*" and "prefix*" for one level, and a last ">" for one or more.
	SMF Syntax = iota
	// MQTT has "+" for one level, and a last "#" for zero or more.
	MQTT
)

type levelKind uint8

const (
	literal    levelKind = iota
	prefixed             // one level that starts with text, which may be empty
	oneOrMore            // last only
	zeroOrMore           // last only
)

type level struct {
	kind levelKind
	text string
}

// matches reports whether l, or the first level of a multi-level wildcard,
// accepts a topic's level.
func (l level) matches(name string, first bool) bool {
	if l.kind == literal {
		return l.text == name
	}
	return strings.HasPrefix(name, l.text) && (!first || !hiddenFromWildcard(name, l.text))
}

// hiddenFromWildcard reports whether a topic's first level is out of reach of
// a wildcard with that prefix [MQTT-4.7.2-1].
func hiddenFromWildcard(name, prefix string) bool {
	return name == PointToPoint || prefix == "" && strings.HasPrefix(name, "$")
}

// Filter is a parsed subscription. Both dialects parse into the same form, so
// a character that is a wildcard in one stays literal in the other.
type Filter struct {
	text   string
	syntax Syntax
	share  string
	levels []level
}

// ParseFilter parses a subscription, or returns an error wrapping InvalidFilter.
// "$share/<group>/<filter>" in MQTT and "#share/<group>/<filter>" in SMF are
// shared subscriptions. A leading "#noexport/" or "$noexport/" changes nothing that matches.
func ParseFilter(syntax Syntax, text string) (Filter, error) {
	f := Filter{text: text, syntax: syntax}
	parseLevel, sharePrefix := parseSMFLevel, "#share/"
	if syntax == MQTT {
		parseLevel, sharePrefix = parseMQTTLevel, "$share/"
	}
	text = strings.TrimPrefix(text, noExportPrefix(syntax))
	if rest, shared := strings.CutPrefix(text, sharePrefix); shared {
		f.share, text, _ = strings.Cut(rest, "/")
		if l, problem := parseLevel(f.share, true); problem != "" || l.kind != literal || topicProblem(f.share) != "" {
			return Filter{}, InvalidFilter.With("a shared subscription needs a group name without wildcards")
		}
	}
	if problem := topicProblem(text); problem != "" {
		return Filter{}, InvalidFilter.With("the filter %s", problem)
	}
	if syntax == MQTT {
		// Not TopicFromMQTT, whose '#' would be parsed as a wildcard.
		if rest, ok := strings.CutPrefix(text, mqttPointToPoint+"/"); ok {
			f.levels, text = append(f.levels, level{literal, PointToPoint}), rest
		} else if text == mqttPointToPoint {
			f.levels = []level{{literal, PointToPoint}}
			return f, nil
		}
	}
	for more := true; more; {
		var name string
		name, text, more = strings.Cut(text, "/")
		l, problem := parseLevel(name, !more)
		if problem != "" {
			return Filter{}, InvalidFilter.With("%s", problem)
		}
		f.levels = append(f.levels, l)
	}
	return f, nil
}

func parseSMFLevel(name string, last bool) (l level, problem string) {
	switch {
	case name == "":
		return level{}, "the filter has an empty level"
	case name == ">" && last:
		return level{kind: oneOrMore}, ""
	case strings.HasSuffix(name, "*"):
		return level{prefixed, name[:len(name)-1]}, ""
	}
	return level{literal, name}, ""
}

func parseMQTTLevel(name string, last bool) (l level, problem string) {
	switch {
	case name == "#" && last:
		return level{kind: zeroOrMore}, ""
	case name == "+":
		return level{kind: prefixed}, ""
	case strings.ContainsAny(name, "+#"): // [MQTT-4.7.1-1], [MQTT-4.7.1-2]
		return level{}, "'+' must fill a whole level, and '#' the whole last level"
	}
	return level{literal, name}, ""
}

// String returns the filter as it was written.
func (f Filter) String() string { return f.text }

// Syntax returns the dialect that the filter was written in.
func (f Filter) Syntax() Syntax { return f.syntax }

func noExportPrefix(syntax Syntax) string {
	if syntax == MQTT {
		return "$noexport/"
	}
	return "#noexport/"
}

// NoExport reports whether the filter is only for what is published on its own member of a cluster.
func (f Filter) NoExport() bool { return strings.HasPrefix(f.text, noExportPrefix(f.syntax)) }

// Share returns the group's name for a shared subscription, or "".
func (f Filter) Share() string { return f.share }

// Key is equal for two filters that mean the same, whatever their dialects.
func (f Filter) Key() string {
	key := []byte(f.share)
	for _, l := range f.levels {
		key = append(append(key, 0, byte(l.kind)), l.text...)
	}
	return string(key)
}

// ParseQueueFilter parses one of a queue's subscriptions. One that starts with
// '!' is an exception, which keeps what it matches off the queue.
func ParseQueueFilter(text string) (f Filter, exception bool, err error) {
	text, exception = strings.CutPrefix(text, "!")
	if f, err = ParseFilter(SMF, text); err == nil && f.share != "" {
		err = InvalidFilter.With("a queue cannot have a shared subscription; make the queue non-exclusive instead")
	}
	return f, exception, err
}

// Matches reports whether the filter accepts topic.
func (f Filter) Matches(topic string) bool {
	more := true
	for i, l := range f.levels {
		if !more {
			return l.kind == zeroOrMore
		}
		var name string
		name, topic, more = strings.Cut(topic, "/")
		if !l.matches(name, i == 0) {
			return false
		}
		if l.kind >= oneOrMore {
			return true
		}
	}
	return !more
}
