package admin

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
)

// vpnQuery is a monitor route below a VPN that takes parameters of its own. None is in SEMP.
type vpnQuery struct {
	doc string
	// parameters has the documentation of each.
	parameters map[string]string
	level      config.Level
	sample     attributes
	// streams says that the response is lines like the sample, without an envelope.
	streams bool
	serve   func(c *call, given url.Values) (*response, error)
}

var queries = map[string]*vpnQuery{
	"routeExplanation": {
		doc: "What would become of a message, without publishing one.",
		parameters: map[string]string{
			"topic": "Its topic, or `#P2P/QUE/q` for queue q.", "clientUsername": "Its publisher's username.", "clientId": "An MQTT publisher's client id.",
			"deliveryMode": "`direct`, `non-persistent` or, by default, `persistent`.", "size": "Its size in bytes.",
		},
		sample: describeExplanation(&router.Explanation{}, core.Destination{}), serve: (*call).explain,
	},
	"tap": {
		doc:        "The messages that match a filter from now on, as lines of JSON. The first line, and one every few seconds, is empty.",
		parameters: map[string]string{"topic": "The filter, in SMF syntax."},
		level:      config.LevelReadWrite, sample: describeContent(&core.Message{}, 0), streams: true, serve: (*call).tap,
	},
}

func (c *call) serveQuery(q *vpnQuery) (*response, error) {
	if err := c.needs(q.level); err != nil {
		return nil, err
	}
	given, err := url.ParseQuery(c.request.URL.RawQuery)
	if err != nil {
		return nil, parseError.with("the query: %v", err)
	}
	for name := range given {
		if q.parameters[name] == "" {
			return nil, invalidParameter.with("there is no query parameter %.80q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(q.parameters)), ", "))
		}
	}
	if given.Get("topic") == "" {
		return nil, missingParameter.with("this needs the query parameter topic")
	}
	return q.serve(c, given)
}

func parseMode(name string) (core.DeliveryMode, error) {
	if at := slices.Index(modeNames[:], cmp.Or(name, modeNames[core.Persistent])); at >= 0 {
		return core.DeliveryMode(at), nil
	}
	return 0, invalidParameter.with("deliveryMode must be one of: %s", strings.Join(modeNames[:], ", "))
}

func (c *call) explain(given url.Values) (*response, error) {
	mode, err := parseMode(given.Get("deliveryMode"))
	if err != nil {
		return nil, err
	}
	size, err := strconv.ParseUint(cmp.Or(given.Get("size"), "0"), 10, 31)
	if err != nil {
		return nil, invalidParameter.with("size must be a number of bytes")
	}
	to := core.Topic(given.Get("topic"))
	e, err := c.broker.Router.Explain(c.vpn(), router.Question{
		To: to, Mode: mode, Bytes: int(size), Username: given.Get("clientUsername"), ClientID: given.Get("clientId"),
	})
	return &response{Data: describeExplanation(&e, to), Links: attributes{}}, err
}

type taker struct {
	Kind          string   `json:"kind" doc:"Such as queue, topic endpoint, MQTT session, shared subscription, client or cluster member."`
	Name          string   `json:"name" doc:"Its name."`
	Subscriptions []string `json:"subscriptions" doc:"Its filters that match."`
	HasSelector   bool     `json:"hasSelector" doc:"Whether it takes only the messages that meet a selector."`
	Refusal       string   `json:"refusal" doc:"Why it would not get the message, or empty."`
	Rejects       bool     `json:"rejectsToSender" doc:"Whether then nobody would."`
	Note          string   `json:"note,omitempty" doc:"In a cluster, what other members have to do with it."`
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func describeExplanation(e *router.Explanation, to core.Destination) attributes {
	matches := make([]taker, 0, len(e.Takers))
	for _, t := range e.Takers {
		matches = append(matches, taker{t.Kind, t.Name, append([]string{}, t.Filters...), t.Selector, textOf(t.Refusal), t.Rejects, t.Note})
	}
	return attributes{
		"topic": to.Topic(), "clientUsername": e.Username, "clientProfileName": e.Profile, "aclProfileName": e.ACLProfile,
		"aclAllows": e.ACL == nil, "accepted": e.Refusal == nil, "refusal": textOf(e.Refusal), "matches": matches, "matchCount": int64(e.TakerCount),
	}
}
