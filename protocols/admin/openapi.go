package admin

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"sluice/core/config"
)

// sempVersion is that of the specification whose names and defaults Sluice uses.
const sempVersion = "2.49"

// document collects the OpenAPI description of one API.
type document struct {
	api            api
	broker         *Broker
	paths, schemas attributes
}

// serveSpec answers with the document alone, as tools that read one expect.
func (a api) serveSpec(x *exchange) (*response, error) {
	if x.request.Method != http.MethodGet {
		return nil, errOnlyGet
	}
	spec := a.describe(x.broker)
	return &response{stream: func(w http.ResponseWriter) { _ = json.NewEncoder(w).Encode(spec) }}, nil // it fails only if the client has gone
}

func (a api) describe(b *Broker) attributes {
	d := document{api: a, broker: b, paths: attributes{}, schemas: attributes{"Meta": metaSchema, "Links": linksSchema}}
	for name, subject := range abouts {
		d.add("/about/"+name, http.MethodGet, "getAbout"+capitalized(name), subject.doc, nil, nil, envelope(sampleSchema(subject.describe(&manager{})), nil))
	}
	d.addBrokerRoutes()
	if d.addKinds(config.Broker); a != actionAPI {
		d.addOlderForms()
	}
	return attributes{
		"openapi": "3.0.3",
		"info": attributes{
			"title": "Sluice " + string(a) + " API", "version": sempVersion,
			"description": "An attribute marked `x-fixed` cannot change once its object exists. It is either part of a name (`x-identifying`), " +
				"or one of SEMP's that Sluice does not act on and accepts only at its default (`x-inert`).",
		},
		"servers": []attributes{{"url": a.base()}}, "security": []attributes{{"basic": []string{}}}, "paths": d.paths,
		"components": attributes{
			"schemas": d.schemas, "parameters": queryParameters, "securitySchemes": attributes{"basic": attributes{"type": "http", "scheme": "basic"}},
			"responses": attributes{"Refusal": attributes{"description": "A refusal, with its cause in `meta.error`.", "content": asJSON(envelope(nil, nil))}},
		},
	}
}

// place is where a kind of object is found, and what generated code calls one.
type place struct {
	collection, object, id, noun string
	// names are the attributes in the object's path.
	names []string
}

func (p place) child(collection, noun string, names ...string) place {
	path := p.object + "/" + collection
	return place{path, path + "/{" + strings.Join(names, "},{") + "}", p.id + capitalized(strings.TrimSuffix(collection, "s")), noun, slices.Concat(p.names, names)}
}

func placeOf(k *config.Kind) place {
	if k == config.Broker {
		return place{}
	}
	at := placeOf(k.Parent).child(k.Collection, k.Noun, k.NameAttributes()...)
	if k.Suffix != nil {
		at.object += ",{" + k.Suffix.Name + "}"
	}
	return at
}

func (d *document) addKinds(parent *config.Kind) {
	for _, k := range parent.Children {
		switch at := placeOf(k); d.api {
		case configAPI:
			d.addConfig(k, at)
		case monitorAPI:
			d.addMonitor(k, at)
		default:
			d.addActions(k, at)
		}
		d.addKinds(k)
	}
}

// addOlderForms describes them as deprecated, and leaves out what editors are made from.
func (d *document) addOlderForms() {
	for _, f := range olderForms {
		k := f.kindOr(nil)
		at := placeOf(k)
		if d.api == configAPI {
			d.addConfig(k, at)
		} else {
			d.addMonitor(k, at)
		}
		schema := d.schemas[at.id].(attributes)
		schema["deprecated"] = true
		delete(schema, "x-path")
		delete(schema, "x-name")
	}
}

var (
	ofObject     = []attributes{reference("parameters", "select")}
	ofCollection = []attributes{reference("parameters", "count"), reference("parameters", "cursor"), reference("parameters", "where"), ofObject[0]}
)

// addReads describes an object, and the GETs of it and its collection. The counts are nil but in the monitor.
func (d *document) addReads(at place, schema, counts attributes) {
	schema["title"], schema["x-path"] = at.noun, at.collection
	d.schemas[at.id] = schema
	one := reference("schemas", at.id)
	d.add(at.collection, http.MethodGet, "get"+at.id+"s", "List each "+at.noun+".", ofCollection, nil, pageEnvelope(one, counts))
	d.add(at.object, http.MethodGet, "get"+at.id, "Get one "+at.noun+".", ofObject, nil, envelope(one, counts))
}

func (d *document) addConfig(k *config.Kind, at place) {
	d.addReads(at, kindSchema(k, at), nil)
	one := reference("schemas", at.id)
	d.add(at.collection, http.MethodPost, "create"+at.id, "Create one "+at.noun+".", ofObject, one, envelope(one, nil))
	d.add(at.object, http.MethodDelete, "delete"+at.id, "Delete it, with its children.", nil, nil, envelope(nil, nil))
	if slices.Contains(d.api.methods(target{kind: k, name: "any"}), http.MethodPut) {
		d.add(at.object, http.MethodPut, "replace"+at.id, "Create or replace it. Absent attributes take their defaults, but write-only ones stay.", ofObject, one, envelope(one, nil))
		d.add(at.object, http.MethodPatch, "update"+at.id, "Change the given attributes.", ofObject, one, envelope(one, nil))
	}
}

func (d *document) addMonitor(k *config.Kind, at place) {
	schema, sample := kindSchema(k, at), d.broker.sampleState(k)
	properties := schema["properties"].(attributes)
	maps.DeleteFunc(properties, func(name string, _ any) bool { return k.Attribute(name) != nil && k.Attribute(name).WriteOnly })
	maps.Copy(properties, sampleSchema(sample.data)["properties"].(attributes))
	d.addReads(at, schema, countsSchema(sample.collections))
	for _, live := range liveChildren(k) {
		d.addLive(live, at)
	}
	if k != config.VPN {
		return
	}
	for name, q := range queries {
		var parameters []attributes
		for _, parameter := range slices.Sorted(maps.Keys(q.parameters)) {
			described := queryParameter(parameter, q.parameters[parameter], attributes{"type": "string"})
			described["required"] = parameter == "topic"
			parameters = append(parameters, described)
		}
		operation := d.add(at.object+"/"+name, http.MethodGet, "get"+at.id+capitalized(name), q.doc, parameters, nil, envelope(sampleSchema(q.sample), nil))
		if q.streams {
			operation["responses"].(attributes)["200"].(attributes)["content"] = attributes{streamType: attributes{"schema": sampleSchema(q.sample)}}
		}
	}
}

func (d *document) addLive(k *liveKind, parent place) {
	at, sample := parent.child(k.collection, k.noun, k.nameAttribute), maps.Clone(k.sample)
	for _, name := range parent.names {
		sample[name] = ""
	}
	d.addReads(at, sampleSchema(sample), countsSchema(nil))
	if k == clients {
		for _, child := range liveChildren(nil) {
			d.addLive(child, at)
		}
	}
}

func (d *document) addActions(k *config.Kind, at place) {
	for _, a := range actions {
		if !slices.Contains(a.parents, k) {
			continue
		}
		id := "do" + at.id
		for step := range strings.SplitSeq(strings.ReplaceAll(pathParameter.ReplaceAllString(a.path, ""), "s//", "/"), "/") {
			id += capitalized(step)
		}
		var result attributes
		if a.result != nil {
			result = sampleSchema(a.result)
		}
		d.add(at.object+"/"+a.path, http.MethodPut, id, a.doc, nil, schemaOf(a.arguments), envelope(result, nil))
	}
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// add describes an operation, and returns it.
func (d *document) add(path, method, id, summary string, query []attributes, body, answer attributes) attributes {
	if d.paths[path] == nil {
		parameters := []attributes{}
		for _, found := range pathParameter.FindAllStringSubmatch(path, -1) {
			parameters = append(parameters, attributes{"name": found[1], "in": "path", "required": true, "schema": attributes{"type": "string"}})
		}
		d.paths[path] = attributes{"parameters": parameters}
	}
	operation := attributes{"operationId": id, "summary": summary, "responses": attributes{
		"200": attributes{"description": "Success.", "content": asJSON(answer)}, "default": reference("responses", "Refusal"),
	}}
	if query != nil {
		operation["parameters"] = query
	}
	if body != nil {
		operation["requestBody"] = attributes{"content": asJSON(body)}
	}
	d.paths[path].(attributes)[strings.ToLower(method)] = operation
	return operation
}

var queryParameters = attributes{
	"count": queryParameter("count", fmt.Sprintf("The size of a page, which is cut to %d.", maxPageSize),
		attributes{"type": "integer", "minimum": 1, "default": defaultPageSize}),
	"cursor": queryParameter("cursor", "The `meta.paging.cursorQuery` of the page before.", attributes{"type": "string"}),
	"select": queryParameter("select", "Attributes to show, separated by commas. `*` is a wildcard, `a.b` is nested, and a leading `-` leaves out.",
		attributes{"type": "string"}),
	"where": queryParameter("where", "Conditions that must all hold, separated by commas: an attribute, one of `==` `!=` `<` `<=` `>` `>=`, and a value.",
		attributes{"type": "string"}),
}

func queryParameter(name, doc string, schema attributes) attributes {
	return attributes{"name": name, "in": "query", "description": doc, "schema": schema}
}

func reference(section, name string) attributes {
	return attributes{"$ref": "#/components/" + section + "/" + name}
}

func asJSON(schema attributes) attributes {
	return attributes{"application/json": attributes{"schema": schema}}
}

func capitalized(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
