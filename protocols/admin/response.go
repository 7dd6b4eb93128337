package admin

import (
	"encoding/json"
	"net/http"
)

// attributes is a JSON object in a response.
type attributes = map[string]any

// response is SEMP's envelope. For a collection, Data, Collections and Links are
// parallel arrays.
type response struct {
	Data        any  `json:"data,omitempty"`
	Collections any  `json:"collections,omitempty"`
	Links       any  `json:"links,omitempty"`
	Meta        meta `json:"meta"`

	// stream, if set, writes the body instead.
	stream func(http.ResponseWriter)
}

type meta struct {
	Count   *int     `json:"count,omitempty"`
	Paging  *paging  `json:"paging,omitempty"`
	Error   *refusal `json:"error,omitempty"`
	Request struct {
		Method string `json:"method"`
		URI    string `json:"uri"`
	} `json:"request"`
	ResponseCode  int      `json:"responseCode"`
	ClusterMember string   `json:"clusterMember,omitempty" doc:"In a cluster, the member that answers. State and actions concern it alone."`
	Warnings      []string `json:"warnings,omitempty" doc:"The cluster's warnings that this change has brought about."`
}

type paging struct {
	CursorQuery string `json:"cursorQuery"`
	NextPageURI string `json:"nextPageUri"`
}

// origin is how the client reached this server, for links that it can follow.
func origin(r *http.Request) string {
	if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func (a *response) write(w http.ResponseWriter, r *http.Request) {
	a.Meta.Request.Method, a.Meta.Request.URI = r.Method, origin(r)+rawPath(r.URL)
	if r.URL.RawQuery != "" {
		a.Meta.Request.URI += "?" + r.URL.RawQuery
	}
	a.Meta.ResponseCode = http.StatusOK
	if a.Meta.Error != nil {
		a.Meta.ResponseCode = a.Meta.Error.httpStatus
	}
	if a.Meta.ResponseCode == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="Sluice management", charset="UTF-8"`)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if a.stream != nil {
		a.stream(w)
		return
	}
	w.WriteHeader(a.Meta.ResponseCode)

	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false) // people copy "a/>" and links from here; nosniff keeps browsers from rendering it
	_ = encoder.Encode(a)        // it fails only if the client has gone
}
