package manage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"sluice/cmd/sluice/internal/semp"
	"sluice/core/declare"
	"sluice/protocols/admin"
)

// record is an object as the API gives it.
type record map[string]any

func (r record) text(name string) string {
	if r[name] == nil {
		return ""
	}
	return fmt.Sprint(r[name])
}

func (r record) number(name string) int64 {
	number, _ := r[name].(json.Number)
	n, _ := number.Int64()
	return n
}

func (r record) flag(name string) bool { return r[name] == true }

// part returns an attribute that is an object.
func (r record) part(name string) record {
	part, _ := r[name].(map[string]any)
	return part
}

// parts returns an attribute that is a list of objects.
func (r record) parts(name string) []record {
	all, _ := r[name].([]record)
	items, _ := r[name].([]any)
	for _, item := range items {
		part, _ := item.(map[string]any)
		all = append(all, part)
	}
	return all
}

// route returns a path of one of the APIs, which goes on from an object.
func route(api string, at declare.Path, rest ...string) string {
	return semp.Path(append(append([]string{api}, at.Parts()...), rest...)...)
}

// counted are the collections whose sizes become attributes.
var counted = map[string]string{"clients": "clientCount", "queues": "queueCount", "subscriptions": "subscriptionCount"}

func (r record) addCounts(collections record) {
	for collection, name := range counted {
		if size := collections.part(collection); size != nil {
			r[name] = size["count"]
		}
	}
}

// monitor returns an object with its state.
func (s *session) monitor(at declare.Path, rest ...string) (record, error) {
	return semp.Get[record](s.ctx, s.client, route("monitor", at, rest...))
}

// each visits the objects of a monitor collection, while visit wants more.
func (s *session) each(path string, query url.Values, visit func(record) (more bool)) error {
	return semp.Pages(s.ctx, s.client, path, query, func(page semp.Response[[]record]) (bool, error) {
		var collections []record
		_ = semp.Unmarshal(page.Collections, &collections) // without them there are no counts
		for i, r := range page.Data {
			if i < len(collections) {
				r.addCounts(collections[i])
			}
			if !visit(r) {
				return false, nil
			}
		}
		return true, nil
	})
}

// list returns a whole monitor collection.
func (s *session) list(at declare.Path, rest ...string) (all []record, err error) {
	all = []record{}
	err = s.each(route("monitor", at, rest...), url.Values{}, func(r record) bool {
		all = append(all, r)
		return true
	})
	return all, err
}

// attach lists each of an object's collections into the attribute of that name.
func (s *session) attach(r record, at declare.Path, collections ...string) (err error) {
	for _, collection := range collections {
		if r[collection], err = s.list(at, collection); err != nil {
			return err
		}
	}
	return nil
}

var declarationRoute = strings.TrimPrefix(admin.DeclarationPath, semp.Base)

// declare makes changes, all or none.
func (s *session) declare(request admin.ApplyRequest) (admin.ApplyResult, error) {
	defer s.showProgress(func() string {
		return choose(request.Delete != nil, "deleting", "applying "+count(len(request.Objects), "object"))
	})()
	response, err := semp.SendAndWait[admin.ApplyResult](s.ctx, s.client, http.MethodPut, declarationRoute, request)
	return response.Data, err
}
