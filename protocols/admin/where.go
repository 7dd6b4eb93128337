package admin

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/core/config"
)

// conditions is the where parameter.
type conditions []condition

type condition struct{ attribute, operator, operand string }

var conditionSyntax = regexp.MustCompile(`^\s*([\w.]+)(==|!=|<=|>=|<|>)(.*)$`)

func parseConditions(entries []string) (all conditions, err error) {
	for _, entry := range entries {
		parts := conditionSyntax.FindStringSubmatch(entry)
		if parts == nil {
			return nil, parseError.with("where: %.80q is not a name, one of == != < > <= >=, and a value", entry)
		}
		all = append(all, condition{parts[1], parts[2], parts[3]})
	}
	return all, nil
}

// hold reports whether an object meets every condition. It tries them all, so that a
// faulty one is reported whatever the others say.
func (all conditions) hold(v view) (bool, error) {
	met := true
	for _, c := range all {
		holds, err := c.holds(cmp.Or(valueAt(v.data, c.attribute), valueAt(v.collections, c.attribute)))
		if err != nil {
			return false, err
		}
		met = met && holds
	}
	return met, nil
}

// valueAt returns the attribute at a path such as "msgs.count", or nil. One that is a list or an object is nil too.
func valueAt(data attributes, path string) any {
	outer, inner, nested := strings.Cut(path, ".")
	switch value := data[outer].(type) {
	case attributes:
		return valueAt(value, inner)
	case int64, bool, string:
		if !nested {
			return value
		}
	}
	return nil
}

// ruleOut reports whether an object's name alone fails a condition.
func (all conditions) ruleOut(o *config.Object) bool {
	return o.Kind.QualifierAttribute == "" && slices.ContainsFunc(all, func(c condition) bool {
		if c.attribute != o.Kind.NameAttribute {
			return false
		}
		holds, err := c.holds(o.Name)
		return !holds && err == nil
	})
}

func (c condition) holds(value any) (bool, error) {
	var equal bool
	switch v := value.(type) {
	case int64:
		return c.holdsForNumber(v)
	case bool:
		if c.operand != "true" && c.operand != "false" {
			return false, invalidParameter.with("where: %s is true or false", c.attribute)
		}
		equal = c.operand == strconv.FormatBool(v)
	case string:
		equal = matches(c.operand, v)
	default:
		return false, invalidParameter.with("where: there is no attribute %.80q to compare", c.attribute)
	}
	if c.operator != "==" && c.operator != "!=" {
		return false, invalidParameter.with("where: %s is not a number, so it takes only == and !=", c.attribute)
	}
	return equal == (c.operator == "=="), nil
}

func (c condition) holdsForNumber(value int64) (bool, error) {
	operand, err := strconv.ParseInt(c.operand, 10, 64)
	if err != nil {
		return false, invalidParameter.with("where: %s is a whole number, and %.80q is not", c.attribute, c.operand)
	}
	switch cmp.Compare(value, operand) {
	case -1:
		return c.operator == "<" || c.operator == "<=" || c.operator == "!=", nil
	case 1:
		return c.operator == ">" || c.operator == ">=" || c.operator == "!=", nil
	}
	return c.operator == "==" || c.operator == "<=" || c.operator == ">=", nil
}
