package admin_test

import (
	"encoding/json"
	"net/http"
	"reflect"
	"testing"

	"sluice/integration/harness"
)

// Tools that manage SEMP objects compare what they read with these, and send them back.
func TestAttributesHaveSEMPsNamesAndDefaults(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	var objects []struct {
		Path     string
		Defaults json.RawMessage
	}
	harness.Check(t, json.Unmarshal([]byte(readFile(t, "testdata/defaults.json")), &objects))
	for _, o := range objects {
		var defaults object
		harness.Check(t, json.Unmarshal(o.Defaults, &defaults))
		for _, body := range []string{"{}", string(o.Defaults)} {
			got := semp(t, b, put, "/config"+o.Path, body)
			for name, want := range defaults {
				if !reflect.DeepEqual(got.at("data", name), want) {
					t.Errorf("%s: %s is %v, want %v", o.Path, name, got.at("data", name), want)
				}
			}
		}
	}

	// These differ on purpose.
	expectData(t, b, "/config/msgVpns/v?select=authenticationBasicType", `{"authenticationBasicType": "internal"}`)
	expectData(t, b, "/config/msgVpns/v/queues/q?select=respectDmq*", `{"respectDmqEligibleEnabled": true}`)
	expectData(t, b, "/config/msgVpns/v/mqttSessions/c,primary?select=queueRespect*", `{"queueRespectDmqEligibleEnabled": true, "queueRespectTtlEnabled": true}`)

	expectData(t, b, "/config/about/api", `{"platform": "VMR", "sempVersion": "2.49"}`)
	expectData(t, b, "/monitor/about/user", `{"username": "admin", "globalAccessLevel": "admin"}`)
	expectRefusal(t, b, get, defaultVPN+"/replayLogs", "", "NOT_SUPPORTED", "replay")
	for _, path := range []string{"guaranteed-active", "direct-active"} {
		if r := send(t, get, "http://"+b.Admin+"/health-check/"+path, ""); r.status != http.StatusOK {
			t.Errorf("%s: %d", path, r.status)
		}
	}
}

func TestLabelsThatScriptsSetAreKept(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	labels := map[string]string{
		defaultVPN + "?select=authenticationBasicProfileName,jndiEnabled": `{"authenticationBasicProfileName": "", "jndiEnabled": true}`,
		defaultVPN + "/clientProfiles/default?select=allowBridge*":        `{"allowBridgeConnectionsEnabled": true}`,
	}
	for path, body := range labels {
		semp(t, b, patch, path, body)
		expectData(t, b, path, body)
	}
}

func TestOlderExceptionFormsAreTheSameObjects(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	const profile = defaultVPN + "/aclProfiles/default/"
	for _, verb := range []string{"subscribe", "publish"} {
		older, current := profile+verb+"Exceptions", profile+verb+"TopicExceptions"
		created := semp(t, b, post, older, `{"topicSyntax": "mqtt", "`+verb+`ExceptionTopic": "a,b/#"}`)
		expectJSON(t, created.at("data"), `{"msgVpnName": "default", "aclProfileName": "default", "topicSyntax": "mqtt", "`+verb+`ExceptionTopic": "a,b/#"}`)
		expectJSON(t, created.at("links", "uri"), `"`+base(b)+older+`/mqtt,a%2Cb%2F%23"`)
		expectData(t, b, current+"?select=*Exception*", `[{"`+verb+`TopicExceptionSyntax": "mqtt", "`+verb+`TopicException": "a,b/#"}]`)
		expectData(t, b, older+"?where=topicSyntax==mqtt&select=*Topic", `[{"`+verb+`ExceptionTopic": "a,b/#"}]`)
		expectRefusal(t, b, post, older, `{"topicSyntax": "mqtt"}`, "MISSING_PARAMETER", verb+"ExceptionTopic")
		expectPublish(t, map[string]int{"subscribe": http.StatusOK, "publish": http.StatusForbidden}[verb], b.REST, "/a,b/c")
		semp(t, b, remove, older+"/mqtt,a%2Cb%2F%23", "")
		expectData(t, b, current, `[]`)
	}
}

func TestMistakenQueryIsRefusedOnAnEmptyCollectionToo(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	for collection, attribute := range map[string]string{
		defaultVPN + "/queues": "maxTtl", monitored + "/queues": "depth", monitored + "/clients": "uptime",
		monitored + "/mqttSessions": "depth", monitored + "/restDeliveryPoints": "lastFailureTime",
	} {
		expectData(t, b, collection+"?select=msgVpnName,"+attribute+"&where="+attribute+">0", `[]`)
		expectRefusal(t, b, get, collection+"?select=colour", "", "INVALID_PARAMETER", "colour")
		expectRefusal(t, b, get, collection+"?where=colour==red", "", "INVALID_PARAMETER", "colour")
	}
	expectData(t, b, monitored+"/queues?select=msgs.count", `[]`)
}
