// Package config defines the broker's configuration objects. Each attribute is
// declared once, with its default and range, and validation, storage and the
// management API all derive from that declaration.
//
// A configuration is an immutable tree of Objects. An Edit validates changes
// to it; the spool stores them; the router and the listeners follow the result.
package config

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// Kind describes one type of object.
type Kind struct {
	// Collection names the objects of this kind in a path, such as "queues".
	Collection string
	// NameAttribute is the attribute that holds an object's name, such as "queueName".
	NameAttribute string
	// QualifierAttribute is set if a name has two parts. It holds the one before the
	// first comma, and NameAttribute the rest.
	QualifierAttribute string
	// Qualifiers are the values that it may have.
	Qualifiers []string
	// Suffix, if set, is an attribute whose value SEMP puts after the name in a path.
	Suffix *Attribute
	// Noun is what messages call such an object.
	Noun string
	// Naming says which names are allowed, for documentation.
	Naming string
	// Parent is nil for Broker.
	Parent     *Kind
	Children   []*Kind
	Attributes []*Attribute

	checkName func(string) error
}

func newKind(parent *Kind, noun, collection, nameAttribute string, names rule) *Kind {
	k := &Kind{Collection: collection, NameAttribute: nameAttribute, Noun: noun, Naming: names.doc, Parent: parent, checkName: names.check}
	parent.Children = append(parent.Children, k)
	return k
}

// One returns the noun with its article.
func (k *Kind) One() string {
	if strings.ContainsAny(k.Noun[:1], "AOM") { // of the initials ACL, OAuth and MQTT
		return "an " + k.Noun
	}
	return "a " + k.Noun
}

// NameAttributes returns the one or two attributes that an object's name is made of.
func (k *Kind) NameAttributes() []string {
	if k.QualifierAttribute != "" {
		return []string{k.QualifierAttribute, k.NameAttribute}
	}
	return []string{k.NameAttribute}
}

// SplitName returns a name's value for each of NameAttributes.
func (k *Kind) SplitName(name string) []string {
	count := len(k.NameAttributes())
	return append(strings.SplitN(name, ",", count), "")[:count]
}

// Child returns the kind of the named child collection, or nil.
func (k *Kind) Child(collection string) *Kind {
	if i := slices.IndexFunc(k.Children, func(c *Kind) bool { return c.Collection == collection }); i >= 0 {
		return k.Children[i]
	}
	return nil
}

// Attribute returns the named attribute, or nil.
func (k *Kind) Attribute(name string) *Attribute {
	if i := slices.IndexFunc(k.Attributes, func(a *Attribute) bool { return a.Name == name }); i >= 0 {
		return k.Attributes[i]
	}
	return nil
}

// Attribute describes one setting of a kind of object.
type Attribute struct {
	Name string
	Doc  string
	// Default also gives the type: bool, int64, string, or Threshold.
	Default any
	// Min and Max bound an integer, or a string's length in characters.
	Min, Max int64
	// Choices, if any, are the strings allowed.
	Choices []string
	// Unsupported are further strings that SEMP defines and Sluice refuses.
	Unsupported []string
	// Fixed marks a SEMP attribute that Sluice does not act on. It is accepted
	// at its default only, and not stored.
	Fixed bool
	// Label marks a SEMP attribute that is stored and shown, and has no effect. It is
	// for those that scripts often set, and on which nobody could rely to their harm.
	Label bool
	// WriteOnly marks a secret, which is never shown and survives a replace.
	WriteOnly bool
	// Names marks text that is another object's name, and so is safe to log.
	Names bool

	// store checks a string further and returns what is kept of it.
	store func(string) (string, error)
	// same, if set, reports whether what was kept stands for a given string.
	same func(stored, given string) bool
}

// Threshold is the value of SEMP's event threshold attributes.
type Threshold struct {
	ClearPercent int64 `json:"clearPercent"`
	SetPercent   int64 `json:"setPercent"`
}

// Setting is a typed handle on an attribute.
type Setting[T bool | int64 | string] struct{ *Attribute }

// Of returns the setting's value in o.
func (s Setting[T]) Of(o *Object) T {
	v, _ := o.Value(s.Attribute).(T)
	return v
}

func define[T bool | int64 | string](k *Kind, a Attribute) Setting[T] {
	k.Attributes = append(k.Attributes, &a)
	return Setting[T]{&a}
}

func (k *Kind) flag(name string, byDefault bool, doc string) Setting[bool] {
	return define[bool](k, Attribute{Name: name, Default: byDefault, Doc: doc})
}

func (k *Kind) number(name string, byDefault, lowest, highest int64, doc string) Setting[int64] {
	return define[int64](k, Attribute{Name: name, Default: byDefault, Min: lowest, Max: highest, Doc: doc})
}

func (k *Kind) text(name, byDefault string, maxLength int64, doc string) Setting[string] {
	return define[string](k, Attribute{Name: name, Default: byDefault, Max: maxLength, Doc: doc})
}

// reference is text that names another object.
func (k *Kind) reference(name, byDefault string, maxLength int64, doc string) Setting[string] {
	s := k.text(name, byDefault, maxLength, doc)
	s.Names = true
	return s
}

// checkedText is text that check must also accept.
func (k *Kind) checkedText(name, byDefault string, maxLength int64, check func(string) error, doc string) Setting[string] {
	s := k.text(name, byDefault, maxLength, doc)
	s.store = func(v string) (string, error) { return v, check(v) }
	return s
}

// secret is checked text that is write-only. An error of check must not quote it.
func (k *Kind) secret(name string, maxLength int64, check func(string) error, doc string) Setting[string] {
	s := k.checkedText(name, "", maxLength, check, doc)
	s.WriteOnly = true
	return s
}

func (k *Kind) choice(name, byDefault string, choices []string, doc string, unsupported ...string) Setting[string] {
	return define[string](k, Attribute{
		Name: name, Default: byDefault, Max: math.MaxInt64, Choices: choices, Unsupported: unsupported, Doc: doc,
	})
}

// fixed declares attributes that are accepted only at one default.
func (k *Kind) fixed(byDefault any, names ...string) {
	if n, ok := byDefault.(int); ok {
		byDefault = int64(n)
	}
	for _, name := range names {
		k.Attributes = append(k.Attributes, &Attribute{Name: name, Default: byDefault, Fixed: true})
	}
}

func (k *Kind) label(name string, byDefault any, why string) {
	k.Attributes = append(k.Attributes, &Attribute{Name: name, Default: byDefault, Max: 32, Label: true, Doc: "Has no effect: " + why + "."})
}

// decode reads a JSON value of the attribute's type.
func (a *Attribute) decode(raw json.RawMessage) (any, error) {
	switch a.Default.(type) {
	case bool:
		return decodeAs[bool](raw, "true or false")
	case int64:
		return decodeAs[int64](raw, "a whole number")
	case string:
		return decodeAs[string](raw, "a string")
	default:
		return decodeAs[Threshold](raw, "a threshold object")
	}
}

func decodeAs[T any](raw json.RawMessage, want string) (any, error) {
	var v *T
	if json.Unmarshal(raw, &v) != nil || v == nil {
		return nil, fmt.Errorf("must be %s", want)
	}
	return *v, nil
}

// parse validates a value that an operator gave, and returns what is stored.
func (a *Attribute) parse(given any) (any, error) {
	raw, err := json.Marshal(given)
	if err != nil {
		return nil, errorf(Invalid, "%s: %v", a.Name, err)
	}
	value, err := a.decode(raw)
	if err != nil {
		return nil, errorf(Invalid, "%s %v", a.Name, err)
	}
	if a.Fixed {
		if value != a.Default {
			byDefault, _ := json.Marshal(a.Default)
			return nil, errorf(NotSupported, "Sluice does not act on %s and accepts only its default, %s", a.Name, byDefault)
		}
		return value, nil
	}
	switch v := value.(type) {
	case int64:
		if v < a.Min || v > a.Max {
			return nil, errorf(Invalid, "%s must be from %d to %d, not %d", a.Name, a.Min, a.Max, v)
		}
	case string:
		return a.parseText(v)
	}
	return value, nil
}

// parseOver is parse for a value that replaces old. Setting the same password
// again keeps its hash, and so disconnects nobody.
func (a *Attribute) parseOver(old, given any) (any, error) {
	if hash, isHash := given.(Hash); isHash {
		return string(hash), a.checkHash(hash)
	}
	if stored, _ := old.(string); a.same != nil && stored != "" {
		plain := Attribute{Name: a.Name, Default: "", Max: a.Max}
		if text, err := plain.parse(given); err == nil && a.same(stored, text.(string)) {
			return old, nil
		}
	}
	return a.parse(given)
}

func (a *Attribute) parseText(v string) (any, error) {
	switch {
	case slices.Contains(a.Unsupported, v):
		return nil, errorf(NotSupported, "%s %q is not supported; use one of: %s", a.Name, v, strings.Join(a.Choices, ", "))
	case a.Choices != nil && !slices.Contains(a.Choices, v):
		return nil, errorf(Invalid, "%s must be one of: %s", a.Name, strings.Join(a.Choices, ", "))
	case int64(utf8.RuneCountInString(v)) > a.Max:
		return nil, errorf(Invalid, "%s must be at most %d characters", a.Name, a.Max)
	case a.store == nil:
		return v, nil
	}
	stored, err := a.store(v)
	if err != nil {
		return nil, errorf(Invalid, "%s: %v", a.Name, err)
	}
	return stored, nil
}
