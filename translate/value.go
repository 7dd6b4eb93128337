package translate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ParseValue reads text as the value of a user property, given the name that
// HTTP has for its type, such as "int32".
func ParseValue(typeName, text string) (any, error) {
	parse, ok := propertyParsers[typeName]
	if !ok {
		return nil, fmt.Errorf("there is no type %.40q; the types are %s", typeName, strings.Join(slices.Sorted(maps.Keys(propertyParsers)), ", "))
	}
	value, ok := parse(text)
	if !ok {
		return nil, fmt.Errorf("%.40q is not a valid %s", text, typeName)
	}
	return value, nil
}

// AppendJSONValue appends the value of a user property as JSON.
func AppendJSONValue(b []byte, value any) []byte { return appendJSONScalar(b, value) }
