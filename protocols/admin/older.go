package admin

import (
	"slices"

	"sluice/core/config"
)

// olderForm is an earlier SEMP's collection and attribute names for the objects of a kind.
type olderForm struct {
	kind       *config.Kind
	collection string
	// names stand for the kind's NameAttributes.
	names []string
}

var olderForms = []*olderForm{
	{config.ACLPublish.Exceptions, "publishExceptions", []string{"topicSyntax", "publishExceptionTopic"}},
	{config.ACLSubscribe.Exceptions, "subscribeExceptions", []string{"topicSyntax", "subscribeExceptionTopic"}},
}

// childOf returns the kind of a collection, and its older form if that is the one named.
func childOf(parent *config.Kind, collection string) (*config.Kind, *olderForm) {
	if at := slices.IndexFunc(olderForms, func(f *olderForm) bool { return f.kind.Parent == parent && f.collection == collection }); at >= 0 {
		return olderForms[at].kind, olderForms[at]
	}
	return parent.Child(collection), nil
}

// kindOr returns the kind under its older names or, for a nil form, current.
func (f *olderForm) kindOr(current *config.Kind) *config.Kind {
	if f == nil {
		return current
	}
	k := *f.kind
	k.Collection, k.QualifierAttribute, k.NameAttribute = f.collection, f.names[0], f.names[1]
	return &k
}

// read gives a body's attributes today's names. A nil form changes nothing.
func (f *olderForm) read(values config.Values) {
	if f == nil {
		return
	}
	for i, current := range f.kind.NameAttributes() {
		if value, given := values[f.names[i]]; given {
			delete(values, f.names[i])
			values[current] = value
		}
	}
}
