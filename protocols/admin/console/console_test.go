package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func request(method, path, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, nil)
	r.Header.Set("If-None-Match", etag)
	Before(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })).ServeHTTP(w, r)
	return w
}

func TestEveryFileHasATypeAndThePolicy(t *testing.T) {
	err := fs.WalkDir(files, "web", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := "/console/" + strings.TrimPrefix(name, "web/")
		w := request(http.MethodGet, path, "")
		if h := w.Header(); w.Code != http.StatusOK || h.Get("Content-Type") == "" || !strings.HasPrefix(h.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %d, %v", path, w.Code, h)
		}
		if again := request(http.MethodGet, path, w.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s with its ETag: %d", path, again.Code)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestServesOnlyItsOwnPaths(t *testing.T) {
	for line, want := range map[string]int{
		"GET /": http.StatusOK, "HEAD /": http.StatusOK, "POST /": http.StatusTeapot, "GET /healthz": http.StatusTeapot,
		"GET /console/": http.StatusNotFound, "GET /console/lib": http.StatusNotFound, "GET /console/../console.go": http.StatusNotFound,
	} {
		method, path, _ := strings.Cut(line, " ")
		if got := request(method, path, "").Code; got != want {
			t.Errorf("%s: %d, want %d", line, got, want)
		}
	}
}
