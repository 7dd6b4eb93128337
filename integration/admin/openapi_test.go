package admin_test

import (
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"sluice/integration/harness"
)

// spec is one API's OpenAPI document, as an independent library reads it.
type spec struct {
	*openapi3.T
	// routes are by a pattern that matches their raw paths.
	routes map[*regexp.Regexp]*openapi3.PathItem
}

// specs are by API. Every broker serves the same.
var (
	specs     = map[string]spec{}
	specsLock sync.Mutex
)

func specOf(t *testing.T, b *harness.Broker, api string) spec {
	t.Helper()
	specsLock.Lock()
	defer specsLock.Unlock()
	if s, loaded := specs[api]; loaded {
		return s
	}
	doc, err := openapi3.NewLoader().LoadFromData([]byte(send(t, get, base(b)+"/"+api+"/spec", "", asAdmin).text))
	harness.Check(t, err)
	s, parameter := spec{doc, map[*regexp.Regexp]*openapi3.PathItem{}}, regexp.MustCompile(`\{\w+\}`)
	for path, item := range doc.Paths.Map() {
		s.routes[regexp.MustCompile("^"+parameter.ReplaceAllString(path, "[^/]+")+"$")] = item
	}
	for _, schema := range s.answers() {
		eachObject(schema, func(o *openapi3.Schema) { // so that an attribute that is not described fails
			if o.AdditionalProperties.Schema == nil {
				o.AdditionalProperties.Has = new(false)
			}
		})
	}
	specs[api] = s
	return s
}

// answers returns the schema of each operation's success.
func (s spec) answers() (all []*openapi3.Schema) {
	for _, item := range s.routes {
		for _, operation := range item.Operations() {
			for _, content := range operation.Responses.Status(http.StatusOK).Value.Content {
				all = append(all, content.Schema.Value)
			}
		}
	}
	return all
}

func eachObject(schema *openapi3.Schema, visit func(*openapi3.Schema)) {
	if schema.Items != nil {
		eachObject(schema.Items.Value, visit)
	} else if schema.Type.Is("object") {
		visit(schema)
	}
	for _, property := range schema.Properties {
		eachObject(property.Value, visit)
	}
}

// expectDescribed checks a successful exchange against the OpenAPI document.
func expectDescribed(t *testing.T, b *harness.Broker, method, path string, r reply) {
	t.Helper()
	path, query, _ := strings.Cut(path, "?")
	narrowed := strings.Contains(query, "select=event") // part of a threshold is not one
	api, below, _ := strings.Cut(path[1:], "/")
	for pattern, item := range specOf(t, b, api).routes {
		if operation := item.GetOperation(method); operation != nil && pattern.MatchString("/"+below) {
			schema := operation.Responses.Status(http.StatusOK).Value.Content.Get("application/json").Schema.Value
			if err := schema.VisitJSON(r.body, openapi3.VisitAsResponse()); err != nil && !narrowed {
				t.Errorf("%s %s is not as described: %.500v", method, path, err)
			}
			return
		}
	}
	t.Errorf("%s %s is not described", method, path)
}

func TestOpenAPIDocumentsAreValidAndExplainEveryAttribute(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	for _, api := range []string{"config", "monitor", "action"} {
		expectError(t, send(t, get, base(b)+"/"+api+"/spec", ""), http.StatusUnauthorized, "UNAUTHORIZED", "")
		s := specOf(t, b, api)
		harness.Check(t, s.Validate(t.Context()))
		for _, answer := range s.answers() {
			if data := answer.Properties["data"]; data != nil {
				for name, property := range data.Value.Properties {
					if property.Value.Description == "" {
						t.Errorf("%s: %s is not explained", api, name)
					}
				}
			}
		}
	}
}

func TestOpenAPIDocumentHasWhatAnEditorNeeds(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	schemas := reply{body: send(t, get, base(b)+"/config/spec", "", asAdmin).at("components", "schemas")}
	for _, c := range [][4]string{
		{"MsgVpnQueue", "maxBindCount", "default", "1000"}, {"MsgVpnQueue", "maxBindCount", "maximum", "10000"},
		{"MsgVpnTopicEndpoint", "maxBindCount", "default", "1"}, {"MsgVpnQueue", "maxBindCount", "x-fixed", "null"},
		{"MsgVpnQueue", "accessType", "enum", `["exclusive", "non-exclusive"]`}, {"MsgVpnQueue", "owner", "maxLength", "189"},
		{"MsgVpnQueue", "queueName", "x-fixed", "true"}, {"MsgVpnQueue", "queueName", "readOnly", "null"}, {"MsgVpnQueue", "msgVpnName", "readOnly", "true"},
		{"MsgVpnQueue", "deliveryCountEnabled", "x-fixed", "true"}, {"MsgVpnQueue", "deliveryCountEnabled", "enum", "[false]"},
		{"MsgVpnClientUsername", "password", "writeOnly", "true"},
		{"MsgVpnAclProfilePublishTopicException", "publishTopicExceptionSyntax", "enum", `["smf", "mqtt"]`},
	} {
		expectJSON(t, schemas.at(c[0], "properties", c[1], c[2]), c[3])
	}
	expectJSON(t, schemas.at("MsgVpnQueue", "x-path"), `"/msgVpns/{msgVpnName}/queues"`)
}
