package admin_test

import (
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"sluice/core/config"
	"sluice/integration/harness"
)

func TestEveryKindHasItsRoutes(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	var visit func(k *config.Kind, parent string)
	visit = func(k *config.Kind, parent string) {
		name := "a/b,c %2F+d" // first in its collection
		if k == config.ClientProfile || k.Parent == config.QueueBinding {
			name = "a-plain"
		} else if k == config.MQTTSubscription {
			name = "a/+/b,c %2F/#"
		} else if k == config.ACLConnect.Exceptions {
			name = "10.0.0.0/8"
		}
		collection, body := parent+"/"+k.Collection, fmt.Sprintf(`{%q: %q}`, k.NameAttribute, name)
		path := collection + "/" + url.PathEscape(name)
		if k == config.MQTTSession {
			path += ",primary"
		} else if k.QualifierAttribute != "" {
			body = fmt.Sprintf(`{%q: "smf", %q: %q}`, k.QualifierAttribute, k.NameAttribute, name)
			path = collection + "/smf," + url.PathEscape(name)
		}

		expectRefusal(t, b, get, "/config"+path, "", "NOT_FOUND", k.Noun)
		created := semp(t, b, post, "/config"+collection, body)
		expectRefusal(t, b, post, "/config"+collection, body, "ALREADY_EXISTS", k.Noun)
		if created.at("data", k.NameAttribute) != name || created.at("links", "uri") != base(b)+"/config"+path {
			t.Errorf("created %s", created.text)
		}
		for _, a := range k.Attributes {
			if shown := created.at("data", a.Name) != nil; shown == a.WriteOnly {
				t.Errorf("%s %s: shown is %v", k.Noun, a.Name, shown)
			}
		}
		same := func(data any) {
			if !reflect.DeepEqual(data, created.at("data")) {
				t.Errorf("%s: got %v, want %v", path, data, created.at("data"))
			}
		}
		same(semp(t, b, get, "/config"+path, "").at("data"))
		same(semp(t, b, get, "/config"+collection, "").at("data", 0))
		for _, method := range []string{put, patch} {
			if len(k.Attributes) == 0 {
				expectRefusal(t, b, method, "/config"+path, "{}", "NOT_SUPPORTED", "GET, DELETE")
			} else {
				same(semp(t, b, method, "/config"+path, created.text).at("data"))
			}
		}
		if monitored := semp(t, b, get, "/monitor"+collection, ""); monitored.at("data", 0, k.NameAttribute) != name ||
			monitored.at("collections", 0) == nil || monitored.at("links", 0, "uri") != base(b)+"/monitor"+path {
			t.Errorf("monitored %s", monitored.text)
		}
		for _, child := range k.Children {
			if link := created.at("links", child.Collection+"Uri"); link != base(b)+"/config"+path+"/"+child.Collection {
				t.Errorf("the link to %s is %v", child.Collection, link)
			}
			visit(child, path)
		}
		if deleted := semp(t, b, remove, "/config"+path, ""); len(deleted.body.(object)) != 1 {
			t.Errorf("more than meta in %s", deleted.text)
		}
		expectRefusal(t, b, remove, "/config"+path, "", "NOT_FOUND", k.Noun)
	}
	for _, k := range config.Broker.Children {
		visit(k, "")
	}
}

func TestPutReplacesAndPatchMerges(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	const path = defaultVPN + "/queues/q?select=maxTtl,owner"
	expectJSON(t, semp(t, b, get, defaultVPN+"/queues", "").at("data"), `[]`)
	expectJSON(t, semp(t, b, put, path, `{"maxTtl": 5}`).at("data"), `{"maxTtl": 5, "owner": ""}`)
	semp(t, b, post, defaultVPN+"/queues/q/subscriptions", `{"subscriptionTopic": "a/>"}`)
	expectJSON(t, semp(t, b, patch, path, `{"owner": "me"}`).at("data"), `{"maxTtl": 5, "owner": "me"}`)
	replaced := semp(t, b, put, path, `{"owner": "you"}`)
	expectJSON(t, replaced.at("data"), `{"maxTtl": 0, "owner": "you"}`)
	expectJSON(t, replaced.at("meta", "request"), fmt.Sprintf(`{"method": "PUT", "uri": %q}`, base(b)+path))

	// curl sends '>' as it is typed.
	kept := send(t, get, base(b), "", asAdmin, func(r *http.Request) { r.URL.Opaque = "/SEMP/v2" + defaultVPN + "/queues/q/subscriptions/a%2F>" })
	expectJSON(t, kept.at("data"), `{"msgVpnName": "default", "queueName": "q", "subscriptionTopic": "a/>"}`)
}

func TestRefusalsNameTheirCauseAndChangeNothing(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	const queues, q = defaultVPN + "/queues", defaultVPN + "/queues/q"
	semp(t, b, patch, defaultVPN, `{"maxEndpointCount": 1}`)
	semp(t, b, put, q, "")
	before := semp(t, b, get, queues, "").text
	for _, c := range [][5]string{
		{get, "/config/msgVpns/absent/queues", "", "NOT_FOUND", `message VPN "absent"`},
		{put, "/config/msgVpns/absent/queues/q", "", "NOT_FOUND", `message VPN "absent"`},
		{patch, queues + "/absent", "{}", "NOT_FOUND", `queue "absent"`},
		{get, "/monitor/msgVpns/default/queues/absent", "", "NOT_FOUND", `queue "absent"`},
		{post, queues, `{}`, "MISSING_PARAMETER", "queueName"},
		{post, queues, `{"queueName": 7}`, "INVALID_PARAMETER", "must be a string"},
		{post, queues, `{"queueName": ""}`, "INVALID_PARAMETER", "1 to 200"},
		{post, queues, `{"queueName": "second"}`, "MAX_NUM_EXCEEDED", "maxEndpointCount"},
		{patch, q, `{"maxTtl": 1, "colour": "red"}`, "INVALID_PARAMETER", `"colour"`},
		{patch, q, `{"maxBindCount": 10001}`, "INVALID_PARAMETER", "0 to 10000"},
		{patch, q, `{"queueName": "other"}`, "INVALID_PARAMETER", "cannot be changed"},
		{patch, q, `{"deliveryCountEnabled": true}`, "NOT_SUPPORTED", "deliveryCountEnabled"},
		{patch, q + "?select=nothing", `{"maxTtl": 1}`, "INVALID_PARAMETER", `"nothing"`},
		{patch, q + "?where=maxTtl==9", `{"maxTtl": 1}`, "INVALID_PARAMETER", `"where"`},
		{patch, q, "{\n\"maxTtl\": 1,\n}", "PARSE_ERROR", "on line 3"},
		{patch, q, `{'maxTtl': 1}`, "PARSE_ERROR", `invalid character '\''`},
		{patch, q, `{"maxTtl": 1`, "PARSE_ERROR", "unexpected end"},
		{patch, q, `{"maxTtl": 1} {}`, "PARSE_ERROR", "after top-level value"},
		{patch, q, `[{"maxTtl": 1}]`, "PARSE_ERROR", "one JSON object"},
		{patch, q, `null`, "PARSE_ERROR", "one JSON object"},
		{patch, q, "{\"owner\": \"Zo\xeb\"}", "PARSE_ERROR", "UTF-8"},
		{patch, q, strings.Repeat("[", 100_000), "PARSE_ERROR", "depth"},
		{remove, defaultVPN, "", "NOT_ALLOWED", `queue "q"`},
		{remove, defaultVPN + "/clientProfiles/default", "", "NOT_ALLOWED", "cannot be deleted"},
		{remove, queues, "", "NOT_SUPPORTED", "GET, POST"},
		{post, q, "{}", "NOT_SUPPORTED", "not POST"},
		{remove, "/monitor/msgVpns/default/queues/q", "", "NOT_SUPPORTED", "takes GET"},
		{put, "/action/msgVpns/default/queues/q/startReplay", "{}", "NOT_SUPPORTED", "replay"},
		{post, "/config/about/api", "", "NOT_SUPPORTED", "only GET"},
		{get, q + "/part", "", "INVALID_PATH", "%2F"},
		{remove, q + "/", "", "INVALID_PATH", "empty segment"},
		{get, "/config/", "", "INVALID_PATH", "empty segment"},
		{get, "/elsewhere", "", "INVALID_PATH", "msgVpns"},
		{get, queues + "?count=0", "", "INVALID_PARAMETER", "count"},
		{get, queues + "?cursor=!", "", "INVALID_PARAMETER", "cursor"},
		{get, queues + "?cuont=5", "", "INVALID_PARAMETER", `"cuont"`},
		{get, queues + "?count=%zz", "", "PARSE_ERROR", "query"},
		{get, queues + "?where=maxTtl=1", "", "PARSE_ERROR", "where"},
		{get, queues + "?where=owner.x==b", "", "INVALID_PARAMETER", "no attribute"},
		{get, queues + "?where=eventBindCountThreshold==1", "", "INVALID_PARAMETER", "no attribute"},
		{get, queues + "?select=eventBindCountThreshold.x", "", "INVALID_PARAMETER", "no attribute"},
		{get, queues + "?where=owner<b", "", "INVALID_PARAMETER", "not a number"},
		{get, queues + "?where=maxTtl==x", "", "INVALID_PARAMETER", "whole number"},
		{get, defaultVPN + "/clientUsernames?where=password==*", "", "INVALID_PARAMETER", "no attribute"},
		{get, defaultVPN + "/clientUsernames?select=password", "", "INVALID_PARAMETER", "no attribute"},
	} {
		expectRefusal(t, b, c[0], c[1], c[2], c[3], c[4])
	}
	huge := `{"maxTtl": 1` + strings.Repeat(" ", 1<<20) + "}"
	expectError(t, send(t, patch, base(b)+q, huge, asAdmin), http.StatusRequestEntityTooLarge, "FAIL", "larger than")
	if after := semp(t, b, get, queues, "").text; after != before {
		t.Errorf("the queues are now %s", after)
	}
}

func TestJSONIsTakenAsPeopleSendIt(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	for i, contentType := range []string{"", "application/x-www-form-urlencoded", "application/json; charset=utf-8"} {
		for j, c := range [][2]string{
			{"", "0"}, {" \r\n", "0"}, {"\ufeff{\r\n\t\"maxTtl\": 5\r\n}\r\n", "5"}, {`{"msgVpnName": "default", "maxTtl": 5}`, "5"},
		} {
			r := send(t, put, fmt.Sprintf("%s%s/queues/q%d%d", base(b), defaultVPN, i, j), c[0], asAdmin, header("Content-Type", contentType))
			expectJSON(t, r.at("data", "maxTtl"), c[1])
		}
	}
}

func TestPagesCoverACollectionThatChangesMeanwhile(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	for i := range 12 {
		semp(t, b, put, fmt.Sprintf("%s/queues/q%%2F%02d", defaultVPN, i), fmt.Sprintf(`{"maxTtl": %d, "ingressEnabled": %v}`, i, i%2 == 0))
	}
	first := semp(t, b, get, defaultVPN+"/queues", "")
	if len(first.at("data").([]any)) != 10 || len(first.at("links").([]any)) != 10 || first.at("meta", "count") != 12.0 {
		t.Errorf("the first page: %v", first.at("meta"))
	}
	semp(t, b, remove, defaultVPN+"/queues/q%2F01", "")
	last := semp(t, b, get, fmt.Sprint(defaultVPN, "/queues?select=queueName&cursor=", first.at("meta", "paging", "cursorQuery")), "")
	expectJSON(t, last.at("data"), `[{"queueName": "q/10"}, {"queueName": "q/11"}]`)
	expectJSON(t, last.at("meta", "paging"), `null`)

	for where, want := range map[string]string{
		"ingressEnabled==true,maxTtl>=2": "[2 4 6 8 10]", "queueName==*/1*": "[10 11]", "queueName!=q*0,maxTtl<4": "[2 3]",
		"maxTtl>9,maxTtl!=10": "[11]", "maxTtl<=0": "[0]", "owner==nobody": "[]",
	} {
		var got []any
		var next any = base(b) + defaultVPN + "/queues?count=2&select=maxTtl&where=" + url.QueryEscape(where)
		for next != nil {
			page := send(t, get, next.(string), "", asAdmin)
			for i := range page.at("data").([]any) {
				got = append(got, page.at("data", i, "maxTtl"))
			}
			next = page.at("meta", "paging", "nextPageUri")
		}
		if fmt.Sprint(got) != want {
			t.Errorf("where %s: got %v, want %s", where, got, want)
		}
	}
}

func TestSelectIncludesExcludesAndNests(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("q", nil)
	for query, want := range map[string]string{
		"*gressEnabled,-egress*":             `{"ingressEnabled": true}`,
		"eventBindCountThreshold.setPercent": `{"eventBindCountThreshold": {"setPercent": 80}}`,
		"eventBind*,-*.set*":                 `{"eventBindCountThreshold": {"clearPercent": 60}}`,
		"discardedMsgCountByReason.expired":  `{"discardedMsgCountByReason": {}}`,
		"queueName,msgs.count":               `{"queueName": "q"}`,
	} {
		expectJSON(t, semp(t, b, get, "/monitor/msgVpns/default/queues/q?select="+query, "").at("data"), want)
	}
}

func TestConfigurationSurvivesAKill(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("kept", object{"maxTtl": 9}, "a/>", "b")
	b.CreateQueue("deleted", nil)
	for _, c := range [][3]string{
		{put, "/clientProfiles/p", `{"maxEgressFlowCount": 3}`},
		{put, "/clientUsernames/u", `{"clientProfileName": "p"}`},
		{put, "/restDeliveryPoints/r", `{"vendor": "Zoë"}`},
		{put, "/restDeliveryPoints/r/queueBindings/kept", `{"postRequestTarget": "/a?b&c"}`},
		{put, "/restDeliveryPoints/r/restConsumers/c", `{"remoteHost": "127.0.0.1"}`},
		{remove, "/queues/kept/subscriptions/b", ""},
		{remove, "/queues/deleted", ""},
	} {
		semp(t, b, c[0], defaultVPN+c[1], c[2])
	}
	before := dump(t, base(b)+"/config/msgVpns")
	b.Crash()
	if after := dump(t, base(b)+"/config/msgVpns"); after != before || !strings.Contains(after, "/a?b&c") {
		t.Errorf("before: %s\nafter: %s", before, after)
	}
	expectPublish(t, http.StatusOK, b.REST, "/a/1")
	expectPublish(t, http.StatusOK, b.REST, "/b")
	if depth := b.Depth("kept"); depth != 1 {
		t.Errorf("the subscriptions attracted %d messages", depth)
	}
}

// dump returns a collection and all below it, by following links.
func dump(t *testing.T, collection string) string {
	t.Helper()
	page := send(t, get, collection, "", asAdmin)
	all := page.text
	for _, links := range page.at("links").([]any) {
		below := map[string]string{} // fmt prints it in order
		for name, uri := range links.(object) {
			if name != "uri" {
				below[name] = dump(t, uri.(string))
			}
		}
		all += fmt.Sprint(below)
	}
	return all
}
