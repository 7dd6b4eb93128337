package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"sluice/core/config"
)

const maxBodyBytes = 1 << 20

// readValues reads a request's attributes. The content type is not looked at:
// curl calls everything a form unless told otherwise.
func readValues(r *http.Request) (config.Values, error) {
	body, err := io.ReadAll(r.Body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge.with("the body is larger than %d bytes", maxBodyBytes)
	} else if err != nil {
		return nil, parseError.with("reading the body: %v", err)
	}
	return parseValues(body)
}

// parseValues takes a JSON object, the whole response to a GET of one, or nothing.
func parseValues(body []byte) (config.Values, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	values := config.Values{}
	if len(bytes.TrimSpace(body)) == 0 {
		return values, nil
	}
	if !utf8.Valid(body) { // package json would replace the bytes, and store a name that nobody gave
		return nil, parseError.with("the body is not UTF-8")
	}
	object, err := parseObject(body)
	if err == nil && object["data"] != nil && object["meta"] != nil {
		object, err = parseObject(object["data"])
	}
	for name, raw := range object {
		values[name] = raw
	}
	return values, err
}

func parseObject(text []byte) (object map[string]json.RawMessage, err error) {
	err = json.Unmarshal(text, &object)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n"))
		return nil, parseError.with("the body is not JSON: %v, on line %d (byte %d)", syntax, line, syntax.Offset)
	}
	if err != nil || object == nil {
		return nil, parseError.with("the body must be one JSON object of attributes")
	}
	return object, nil
}

// nameIn returns the name that a POST gives its new object.
func nameIn(values config.Values, kind *config.Kind) (string, error) {
	parts := kind.NameAttributes()
	for i, attribute := range parts {
		raw, given := values[attribute].(json.RawMessage)
		if !given {
			return "", missingParameter.with("a new %s needs %s", kind.Noun, attribute)
		}
		if json.Unmarshal(raw, &parts[i]) != nil {
			return "", invalidParameter.with("%s must be a string", attribute)
		}
	}
	return strings.Join(parts, ","), nil
}
