// Package admin_test checks the management port of the real binary.
package admin_test

import (
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type object = harness.JSON

const (
	get, post, put, patch, remove = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete

	defaultVPN = "/config" + harness.DefaultVPN
)

// client keeps no connections, so that a closed port shows at once.
var client = &http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// reply is a response, with its body decoded if it is JSON.
type reply struct {
	status int
	header http.Header
	text   string
	body   any
}

// at returns the value below those keys and indexes, or nil.
func (r reply) at(steps ...any) any {
	value := r.body
	for _, step := range steps {
		if list, ok := value.([]any); ok {
			value = list[step.(int)]
		} else {
			fields, _ := value.(object)
			value = fields[step.(string)]
		}
	}
	return value
}

func send(t *testing.T, method, url, body string, edit ...func(*http.Request)) reply {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	harness.Check(t, err)
	for _, change := range edit {
		change(request)
	}
	response, err := client.Do(request)
	harness.Check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	r := reply{status: response.StatusCode, header: response.Header, text: string(text)}
	if response.Header.Get("Content-Type") == "application/json" {
		harness.Check(t, json.Unmarshal(text, &r.body))
	}
	return r
}

func as(username, password string) func(*http.Request) {
	return func(r *http.Request) { r.SetBasicAuth(username, password) }
}

func header(name, value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set(name, value) }
}

var asAdmin = as("admin", harness.AdminPassword)

func base(b *harness.Broker) string { return "http://" + b.Admin + "/SEMP/v2" }

// semp sends a request to a path below /SEMP/v2. It must succeed, as the OpenAPI document describes.
func semp(t *testing.T, b *harness.Broker, method, path, body string) reply {
	t.Helper()
	r := send(t, method, base(b)+path, body, asAdmin)
	if r.status != http.StatusOK || r.at("meta", "responseCode") != 200.0 || r.at("meta", "error") != nil {
		t.Fatalf("%s %s: %s", method, path, r.text)
	}
	expectDescribed(t, b, method, path, r)
	return r
}

var codes = map[string]float64{
	"FAIL": 2, "NOT_FOUND": 6, "ALREADY_EXISTS": 10, "INVALID_PARAMETER": 11, "NOT_SUPPORTED": 14, "PARSE_ERROR": 27,
	"UNAUTHORIZED": 72, "NOT_ALLOWED": 89, "MAX_NUM_EXCEEDED": 135, "MISSING_PARAMETER": 228, "INVALID_PATH": 535,
}

func expectError(t *testing.T, r reply, httpStatus int, status, description string) {
	t.Helper()
	got, _ := r.at("meta", "error", "description").(string)
	if r.status != httpStatus || r.at("meta", "responseCode") != float64(httpStatus) || r.at("data") != nil ||
		r.at("meta", "error", "status") != status || r.at("meta", "error", "code") != codes[status] || !strings.Contains(got, description) {
		t.Errorf("want %d %s with %q, got %d %s", httpStatus, status, description, r.status, r.text)
	}
}

// expectRefusal sends a request that must get HTTP 400 with that SEMP status.
func expectRefusal(t *testing.T, b *harness.Broker, method, path, body, status, description string) {
	t.Helper()
	expectError(t, send(t, method, base(b)+path, body, asAdmin), http.StatusBadRequest, status, description)
}

// expectJSON compares a decoded value with JSON text.
func expectJSON(t *testing.T, got any, want string) {
	t.Helper()
	var decoded any
	harness.Check(t, json.Unmarshal([]byte(want), &decoded))
	if !reflect.DeepEqual(got, decoded) {
		text, _ := json.Marshal(got)
		t.Errorf("got %s, want %s", text, want)
	}
}

// expectPublish posts a message to a REST port.
func expectPublish(t *testing.T, want int, address, path string, edit ...func(*http.Request)) {
	t.Helper()
	if r := send(t, post, "http://"+address+path, "message", edit...); r.status != want {
		t.Errorf("POST %s: status %d, want %d: %s", path, r.status, want, r.text)
	}
}
