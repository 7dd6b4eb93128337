package expression

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"
)

// message has that text as its topic, its correlation id and its property "p".
func message(text string) *Message {
	return &Message{
		ID: "ID:7", Topic: text, CorrelationID: text, Property: func(name string) string { return map[string]string{"p": text, "which": "p"}[name] },
		Now: time.Date(2031, 2, 4, 1, 5, 6, 7e6, time.FixedZone("east", 2*3600)),
	}
}

func parse(t testing.TB, text string) Template {
	t.Helper()
	template, err := Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return template
}

func TestEveryFunction(t *testing.T) {
	for text, want := range map[string]string{
		``: ``, `a$b{c}%20`: `a$b{c}%20`, `${"$"}{a}`: `${a}`, `${"}\"\\"}${ 42 }`: `}"\42`,
		`${msgId()}`: `ID:7`, `${correlationId()}`: `eu/a b/c`, `${topic()}`: `eu/a b/c`,
		`${topic(1)}-${ topic( 3 ) }-${topic(4)}`:                   `eu-c-`,
		`${now()} ${unixTime()} ${utcDate()}`:                       `2031-02-03T23:05:06.007Z 1927926306 2031-02-03`,
		`${userPropertyAsString("p")}|${userPropertyAsString("P")}`: `eu/a b/c|`,
		`${userPropertyAsString(userPropertyAsString("which"))}`:    `eu/a b/c`,
		`${base64("a?>")}`: `YT8+`, `${urlEncode(topic())}`: `eu%2Fa%20b%2Fc`, `${urlEncode(urlEncode("/"))}`: `%252F`,
	} {
		if got, err := parse(t, text).Header(message("eu/a b/c")); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
	got, _ := parse(t, "${uuid()}${uuid()}").Header(message(""))
	if !regexp.MustCompile(`^([0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}){2}$`).MatchString(got) || got[:36] == got[36:] {
		t.Errorf("two uuids: %s", got)
	}
}

func nested(depth int) string {
	return "${" + strings.Repeat("base64(", depth-1) + "topic()" + strings.Repeat(")", depth-1) + "}"
}

func TestBadExpressionsNameTheirCause(t *testing.T) {
	parse(t, nested(maxDepth))
	for text, want := range map[string]string{
		`é${`: "character 4: a function", `${}`: "is missing", `${'a'}`: "double quotes", `${"a}`: "not closed", `${"\q"}`: "escape",
		`${msgID()}`: `no function "msgID"`, `${topic}`: "'('", `${topic()`: "'}'", `${topic(1}`: "')'", `${1 2}`: "'}'",
		`${topic(0)}`: "1 to 128", `${topic(129)}`: "1 to 128", `${topic(-1)}`: "1 to 128", `${topic("1")}`: "1 to 128",
		`${uuid(1)}`: "too many", `${base64("a", "b")}`: "too many", `${base64()}`: "is missing", nested(maxDepth + 1): "nested",
	} {
		if _, err := Parse(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestMessageTextStaysTextInATarget(t *testing.T) {
	for _, c := range []struct{ template, text, want string }{
		{`/in/${topic()}?t=${topic()}`, "a/b?c=d&e#f g", "/in/a/b%3Fc%3Dd%26e%23f%20g?t=a%2Fb%3Fc%3Dd%26e%23f%20g"},
		{`/${correlationId()}`, "@host/\r\n%2e", "/%40host%2F%0D%0A%252e"},
		{`/${urlEncode(topic())}/${base64(topic())}`, "a/>", "/a%2F%3E/YS8%2B"},
		{`/../${topic()}`, "a.b/...", "/../a.b/..."},
		{`/a?b=${topic()}`, "..", "/a?b=.."},
		{`/in/${topic()}`, "a/../../admin", "segment"},
		{`/../${topic(1)}`, ".", "segment"},
		{`/in/${correlationId()}`, "../admin", "segment"},
		{`/in/${urlEncode(topic())}`, `..\admin`, "segment"},
		{`/in/${topic()}${topic()}/x`, ".", "segment"},
		{`/in/%2E${topic()}`, "", "segment"},
		{`/${topic()}`, "/host/x", "host"},
		{`/${topic(2)}/${topic(1)}`, "host", "host"},
		{`/${topic()}`, strings.Repeat("é", MaxBytes/6+1), "longer"},
		{"/" + nested(maxDepth), strings.Repeat("a", MaxBytes/4), "longer"},
	} {
		got, err := parse(t, c.template).Target(message(c.text))
		if refused := c.want[0] != '/'; refused && !strings.Contains(fmt.Sprint(err), c.want) || !refused && got != c.want {
			t.Errorf("%s with %.20q: got %.80q, %v; want %s", c.template, c.text, got, err, c.want)
		}
	}
}

func TestMessageTextStaysTextInAHeader(t *testing.T) {
	got, err := parse(t, `a="${topic()}"; b`).Header(message("\r\nX: é\x00\", c; d\\%"))
	if want := `a="%0D%0AX: %C3%A9%00%22%2C c%3B d%5C%25"; b`; got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func FuzzExpansion(f *testing.F) {
	f.Add(`/a/${topic()}/${topic(2)}?k=${base64(correlationId())}&${"n"}=${1}`, "a/../b?c&d\r\n")
	f.Add(`/${urlEncode(userPropertyAsString("p"))}.${uuid()}`, "/.")
	f.Fuzz(func(t *testing.T, text, published string) {
		template, err := Parse(text)
		if err != nil {
			return
		}
		outline, m := template.Outline(), message(published)
		header, _ := template.Header(m)
		target, err := template.Target(m)
		if len(header) > MaxBytes || len(target) > MaxBytes {
			t.Fatalf("%d and %d bytes", len(header), len(target))
		}
		for _, c := range "\r\n\x00,;\"" {
			if strings.Count(header, string(c)) > strings.Count(outline, string(c)) {
				t.Fatalf("the message added %q to %q", c, header)
			}
		}
		planned, invalid := url.Parse(outline)
		if err != nil || invalid != nil || planned.RequestURI() != outline || path.Clean("/"+planned.Path) != outline[:len(planned.EscapedPath())] {
			return
		}
		got, err := url.Parse(target)
		if err != nil || got.Host != "" || got.RequestURI() != target || strings.Contains(got.Path+"/", "/../") ||
			strings.Count(target, "&") != strings.Count(outline, "&") || strings.Count(target, "?") != strings.Count(outline, "?") {
			t.Fatalf("%q became %q (%v)", outline, target, err)
		}
	})
}
