package admin

import (
	"cmp"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"sluice/core/config"
)

// This file has the OpenAPI schemas: of configuration from its declaration, and of
// state from samples that the code which serves it makes.

func objectSchema(properties attributes) attributes {
	return attributes{"type": "object", "properties": properties}
}

func arraySchema(items attributes) attributes { return attributes{"type": "array", "items": items} }

func kindSchema(k *config.Kind, at place) attributes {
	properties := attributes{}
	for _, name := range at.names {
		p := attributes{"type": "string", "x-fixed": true, "x-identifying": true, "x-order": len(properties), "description": "Its name: " + k.Naming + "."}
		if !slices.Contains(k.NameAttributes(), name) {
			p["readOnly"], p["description"] = true, ancestorDoc
		} else if name == k.QualifierAttribute {
			p["enum"] = k.Qualifiers
		}
		properties[name] = p
	}
	for _, a := range k.Attributes {
		p := attributeSchema(a)
		p["x-order"] = len(properties)
		properties[a.Name] = p
	}
	schema := objectSchema(properties)
	schema["x-name"] = k.NameAttributes()
	return schema
}

const ancestorDoc = "The name of an object that it belongs to, as in the path."

func attributeSchema(a *config.Attribute) attributes {
	p := schemaOf(a.Default)
	p["default"], p["description"] = a.Default, a.Doc
	if a.Label {
		p["x-label"] = true
	}
	if a.WriteOnly {
		p["writeOnly"] = true
	}
	switch {
	case a.Fixed:
		p["x-fixed"], p["x-inert"], p["enum"] = true, true, []any{a.Default}
		p["description"] = "Sluice does not act on this, and accepts only its default."
	case a.Choices != nil:
		p["enum"] = a.Choices
	case p["type"] == "integer":
		p["minimum"], p["maximum"] = a.Min, a.Max
	case p["type"] == "string" && a.Max < math.MaxInt64:
		p["maxLength"] = a.Max
	}
	return p
}

// sampleSchema describes objects that have the attributes of sample.
func sampleSchema(sample attributes) attributes {
	properties := attributes{}
	for name, value := range sample {
		p := schemaOf(value)
		p["readOnly"], p["description"] = true, meaningOf(name)
		properties[name] = p
	}
	return objectSchema(properties)
}

func schemaOf(value any) attributes {
	if _, counts := value.(attributes); counts { // by protocol or by reason
		return attributes{"type": "object", "additionalProperties": schemaOf(int64(0))}
	}
	return typeSchema(reflect.TypeOf(value))
}

// typeSchema describes what package json makes of a type. A field's doc tag says what it means.
func typeSchema(t reflect.Type) attributes {
	switch t {
	case reflect.TypeFor[json.RawMessage]():
		return attributes{"nullable": true}
	case reflect.TypeFor[time.Time]():
		return attributes{"type": "string", "format": "date-time"}
	case reflect.TypeFor[[]byte]():
		return attributes{"type": "string", "format": "byte"}
	}
	switch t.Kind() {
	case reflect.Bool:
		return attributes{"type": "boolean"}
	case reflect.String:
		return attributes{"type": "string"}
	case reflect.Uint32, reflect.Uint64:
		return attributes{"type": "integer", "format": "int64", "minimum": 0}
	case reflect.Pointer:
		return typeSchema(t.Elem())
	case reflect.Slice:
		return arraySchema(typeSchema(t.Elem()))
	case reflect.Map:
		return attributes{"type": "object", "additionalProperties": typeSchema(t.Elem())}
	case reflect.Struct:
		properties := attributes{}
		for _, field := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				p := typeSchema(field.Type)
				if doc := cmp.Or(field.Tag.Get("doc"), clusterMeanings[t][name]); doc != "" {
					p["description"] = doc
				}
				properties[name] = p
			}
		}
		return objectSchema(properties)
	}
	return attributes{"type": "integer", "format": "int64"}
}

// countsSchema describes a response's collections.
func countsSchema(sample attributes) attributes {
	properties := attributes{}
	for name := range sample {
		properties[name] = objectSchema(attributes{"count": schemaOf(int64(0))})
	}
	return objectSchema(properties)
}

var (
	metaSchema  = schemaOf(meta{})
	linksSchema = schemaOf(map[string]string{})
)

// envelope describes a response. Either argument may be nil.
func envelope(data, counts attributes) attributes {
	return envelopeOf(data, counts, func(schema attributes) attributes { return schema })
}

func pageEnvelope(data, counts attributes) attributes { return envelopeOf(data, counts, arraySchema) }

func envelopeOf(data, counts attributes, wrap func(attributes) attributes) attributes {
	properties := attributes{"meta": reference("schemas", "Meta")}
	if data != nil {
		properties["data"], properties["links"] = wrap(data), wrap(reference("schemas", "Links"))
	}
	if counts != nil {
		properties["collections"] = wrap(counts)
	}
	schema := objectSchema(properties)
	schema["required"] = []string{"meta"}
	return schema
}
