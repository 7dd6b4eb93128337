package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"sluice/core"
)

// rule checks a name, and says in words what it allows.
type rule struct {
	doc   string
	check func(string) error
}

// nameRule allows 1 to maxLength characters, none of them forbidden or a
// control character.
func nameRule(maxLength int, forbidden string) rule {
	return rule{fmt.Sprintf("1 to %d characters, none of `%s`", maxLength, forbidden), func(name string) error {
		switch {
		case name == "" || utf8.RuneCountInString(name) > maxLength:
			return fmt.Errorf("must have 1 to %d characters", maxLength)
		case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
			return errors.New("must be UTF-8 without control characters")
		case strings.ContainsAny(name, forbidden):
			return fmt.Errorf("must contain none of %s", forbidden)
		}
		return nil
	}}
}

// patternRule allows what matches the whole pattern.
func patternRule(pattern, explanation string) rule {
	re := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return rule{explanation, func(text string) error {
		if !re.MatchString(text) {
			return errors.New("must be " + explanation)
		}
		return nil
	}}
}

var (
	queueNameText = nameRule(200, `'<>*?&;`)
	queueNames    = rule{
		queueNameText.doc + "; no empty level between slashes, and no leading `#` except in `" + DefaultDeadMessageQueue + "`",
		checkQueueName,
	}
	queueSubscriptions = rule{
		"a topic filter in which the level `*` matches any one level, `abc*` one that starts with `abc`, and a last level `>` one or more; " +
			"a leading `!` makes it an exception",
		checkQueueSubscription,
	}
)

func checkQueueName(name string) error {
	switch {
	case name != "" && slices.Contains(strings.Split(name, "/"), ""):
		return errors.New("must have no empty level")
	case strings.HasPrefix(name, "#") && name != DefaultDeadMessageQueue:
		return errors.New("must not start with '#', which is for reserved names")
	}
	return queueNameText.check(name)
}

func checkQueueSubscription(text string) error {
	if strings.HasPrefix(text, "#noexport/") {
		return errors.New("#noexport is not supported")
	}
	_, _, err := core.ParseQueueFilter(text)
	return err
}

func checkTemporaryName(name string) error {
	if !strings.HasPrefix(name, core.TemporaryPrefix) || slices.Contains(strings.Split(name, "/"), "") {
		return errors.New("must start with " + core.TemporaryPrefix + " and have no empty level")
	}
	return nameRule(250, `'<>*?&;`).check(name)
}
