package expression

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sluice/core"
)

// maxDepth is how many calls may be inside one another.
const maxDepth = 8

// Parse reads text in which "${" and "}" enclose a literal or a call. An error
// names the place and the cause.
func Parse(text string) (Template, error) {
	var t Template
	for p := (parser{text}); p.rest != ""; {
		before, after, found := strings.Cut(p.rest, "${")
		if t.parts, p.rest = append(t.parts, node{text: before}), after; !found {
			break
		}
		n, err := p.expression(1)
		if err == nil && !p.accept('}') {
			err = errors.New("a '}' is missing")
		}
		if err != nil {
			return Template{}, fmt.Errorf("at character %d: %w", utf8.RuneCountInString(text[:len(text)-len(p.rest)])+1, err)
		}
		t.parts = append(t.parts, n)
	}
	return t, nil
}

type parser struct{ rest string }

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

// peek returns the next byte that is not a space, or 0 at the end.
func (p *parser) peek() byte {
	if p.rest = strings.TrimLeft(p.rest, " "); p.rest == "" {
		return 0
	}
	return p.rest[0]
}

func (p *parser) accept(c byte) bool {
	found := p.peek() == c
	if found {
		p.rest = p.rest[1:]
	}
	return found
}

func (p *parser) take(wanted func(byte) bool) (taken string) {
	n := 0
	for n < len(p.rest) && wanted(p.rest[n]) {
		n++
	}
	taken, p.rest = p.rest[:n], p.rest[n:]
	return taken
}

func (p *parser) expression(depth int) (node, error) {
	switch c := p.peek(); {
	case isLetter(c):
		return p.call(depth)
	case isDigit(c):
		return node{text: p.take(isDigit)}, nil
	case c != '"':
		return node{}, errors.New("a function, a number or a string in double quotes is missing")
	}
	quoted, err := strconv.QuotedPrefix(p.rest)
	if err != nil {
		return node{}, errors.New("the string is not closed, or has a bad escape")
	}
	p.rest = p.rest[len(quoted):]
	text, err := strconv.Unquote(quoted)
	return node{text: text}, err
}

func (p *parser) call(depth int) (node, error) {
	name := p.take(func(c byte) bool { return isLetter(c) || isDigit(c) })
	n := node{function: functions[name]}
	switch {
	case n.function == nil:
		return n, fmt.Errorf("there is no function %.40q; use one of: %s", name, strings.Join(slices.Sorted(maps.Keys(functions)), ", "))
	case depth > maxDepth:
		return n, fmt.Errorf("calls are nested more than %d deep", maxDepth)
	case !p.accept('('):
		return n, fmt.Errorf("a '(' is missing after %s", name)
	}
	switch takes := n.function.takes; {
	case takes == someText:
		argument, err := p.expression(depth + 1)
		if err != nil {
			return n, err
		}
		n.argument = &argument
	case takes == optionalLevel && p.peek() != ')':
		n.argument = &node{text: p.take(isDigit)}
		if level, err := strconv.Atoi(n.argument.text); err != nil || level < 1 || level > core.MaxTopicLevels {
			return n, fmt.Errorf("%s takes a level from 1 to %d, or nothing", name, core.MaxTopicLevels)
		}
	}
	if !p.accept(')') {
		return n, fmt.Errorf("a ')' is missing, or %s has too many arguments", name)
	}
	return n, nil
}
