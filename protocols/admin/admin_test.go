package admin

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"sluice/core/config"
)

func TestOnlyHealthIsGoodUntilThereIsABroker(t *testing.T) {
	s := &Server{Password: "secret"}
	handler := s.routes()
	expect := func(path string, want int) {
		t.Helper()
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
		r.SetBasicAuth(Username, s.Password)
		if handler.ServeHTTP(w, r); w.Code != want {
			t.Errorf("%s: status %d, want %d", path, w.Code, want)
		}
	}
	for _, b := range []*Broker{nil, {}, nil} {
		s.SetBroker(b)
		want := map[bool]int{true: http.StatusServiceUnavailable, false: http.StatusOK}[b == nil]
		expect("/healthz", http.StatusOK)
		expect("/readyz", want)
		expect("/SEMP/v2/config/about/api", want)
	}
}

func FuzzPathsRoundTrip(f *testing.F) {
	for _, seed := range []string{"msgVpns", "msgVpns/v/queues/a%2Fb/subscriptions/a%2F>,%25", "msgVpns//", "msgVpns/%zz"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		first, err := parseTarget(raw)
		if err != nil || first.name == "" {
			return
		}
		second, err := parseTarget(formatPath(first.path()))
		if err != nil || second.name != first.name || formatPath(second.path()) != formatPath(first.path()) {
			t.Errorf("%q came back as %+v, %v", raw, second, err)
		}
	})
}

func FuzzAnyBodyIsTakenOrRefusedWithACode(f *testing.F) {
	for _, seed := range []string{"", "{", "null", "\ufeff{\"enabled\":true}", `{"data":{"maxMsgSpoolUsage":1e9},"meta":{}}`, `{"data":[],"meta":1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		values, err := parseValues(body)
		if err == nil {
			err = config.NewEdit(config.Empty()).Create(config.At(config.VPN, "v"), values)
		}
		if err != nil && refusalOf(err).httpStatus != http.StatusBadRequest {
			t.Errorf("%q: %+v", body, refusalOf(err))
		}
	})
}

func FuzzAnyQueryOnlyNarrows(f *testing.F) {
	for _, seed := range []string{"select=a*,-ab,n.x&where=a>=1,s==x*y,ab!=true&count=5&cursor=YQ", "select=-*.*", "where==", "%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		data := attributes{"a": int64(1), "ab": true, "s": "x/y", "n": attributes{"x": int64(2)}}
		v := view{data: data}
		q, err := parseQuery(raw, true)
		if err == nil {
			_, err = q.conditions.hold(v)
		}
		if err == nil {
			err = q.selection.apply(&v)
		}
		if err != nil && refusalOf(err).httpStatus != http.StatusBadRequest || err == nil && (q.count < 1 || q.count > maxPageSize) {
			t.Errorf("%q: %+v, %v", raw, q, err)
		}
		for name := range v.data {
			if data[name] == nil {
				t.Errorf("%q made up %q", raw, name)
			}
		}
	})
}

func FuzzWildcardsAgreeWithRegexp(f *testing.F) {
	f.Add("a*b*b", "a/bb")
	f.Add("ab*ba", "aba")
	f.Add("**", "")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		re, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + `$`)
		if err == nil && utf8.ValidString(text) && matches(pattern, text) != re.MatchString(text) {
			t.Errorf("%q on %q: got %v", pattern, text, matches(pattern, text))
		}
	})
}

func TestAddedGaugesAreServedWithoutABroker(t *testing.T) {
	s := &Server{Password: "secret"}
	s.AddGauge(Gauge{Name: "lag", Help: "Lag.", Labels: []string{"peer"}, Read: func(report func(float64, ...string)) {
		report(1, "a")
		report(2, "b")
	}})
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/metrics", nil)
	r.SetBasicAuth(Username, s.Password)
	s.routes().ServeHTTP(w, r)
	for _, want := range []string{"sluice_ready 0\n", "sluice_lag{peer=\"a\"} 1\nsluice_lag{peer=\"b\"} 2\n"} {
		if !strings.Contains(w.Body.String(), want) {
			t.Errorf("no %q in %s", want, w.Body)
		}
	}
}
