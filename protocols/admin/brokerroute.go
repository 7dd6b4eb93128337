package admin

import (
	"net/http"
	"slices"
	"strings"

	"sluice/core/config"
)

// brokerRoute is a GET of the monitor API or a PUT of the action API that is about no message VPN.
type brokerRoute struct {
	api   api
	path  string
	doc   string
	level config.Level
	// arguments and result are the types of the body and the data, or nil.
	arguments, result any
	perform           func(*exchange) (any, error)
}

var brokerRoutes = slices.Concat(haRoutes, clusterRoutes)

func (r brokerRoute) method() string {
	if r.api == actionAPI {
		return http.MethodPut
	}
	return http.MethodGet
}

func (r brokerRoute) serve(x *exchange) (*response, error) {
	if err := x.user.needsGlobal(r.level); err != nil {
		return nil, err
	} else if x.request.Method != r.method() {
		return nil, notSupported.with("this path takes only %s", r.method())
	}
	data, err := r.perform(x)
	return &response{Data: data, Links: attributes{}}, err
}

func (d *document) addBrokerRoutes() {
	for _, r := range brokerRoutes {
		if r.api != d.api {
			continue
		}
		id, body := "get", attributes(nil)
		if r.arguments != nil {
			id, body = "do", schemaOf(r.arguments)
		}
		for step := range strings.SplitSeq(r.path[1:], "/") {
			id += capitalized(step)
		}
		d.add(r.path, r.method(), id, r.doc, nil, body, envelope(schemaOf(r.result), nil))
	}
}
