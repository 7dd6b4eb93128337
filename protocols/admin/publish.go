package admin

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sluice/core"
	"sluice/translate"
)

type publishArguments struct {
	Topic         string            `json:"topic"          doc:"The topic, or #P2P/QUE/q for queue q."`
	Payload       string            `json:"payload"        doc:"The payload, as text."`
	Binary        []byte            `json:"payloadBase64"  doc:"The payload, as bytes."`
	ContentType   string            `json:"contentType"    doc:"By default text/plain for text."`
	Mode          string            `json:"deliveryMode"   doc:"direct, non-persistent or, by default, persistent."`
	TimeToLive    uint64            `json:"timeToLive"     doc:"In milliseconds."`
	CorrelationID string            `json:"correlationId"  doc:"The correlation id."`
	Properties    map[string]string `json:"userProperties" doc:"User properties, as text."`
}

// fields are the headers of the REST request that would publish the same.
func (a *publishArguments) fields() (fields []translate.HeaderField) {
	add := func(name, value string) { fields = append(fields, translate.HeaderField{Name: name, Value: value}) }
	add("Solace-Delivery-Mode", cmp.Or(a.Mode, modeNames[core.Persistent]))
	add("Solace-Time-To-Live-In-ms", strconv.FormatUint(a.TimeToLive, 10))
	add("Solace-DMQ-Eligible", "true")
	if a.Binary == nil || a.ContentType != "" {
		add("Content-Type", cmp.Or(a.ContentType, "text/plain"))
	}
	if a.CorrelationID != "" {
		add("Solace-Correlation-ID", escapeAll(a.CorrelationID))
	}
	for _, name := range slices.Sorted(maps.Keys(a.Properties)) {
		add("Solace-User-Property-"+escapeAll(name), escapeAll(a.Properties[name]))
	}
	return fields
}

// escapeAll leaves nothing that a header could take for syntax, as url.PathEscape would a colon.
func escapeAll(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func (c *call) publish(given *publishArguments) (attributes, error) {
	if _, err := parseMode(given.Mode); err != nil {
		return nil, err
	} else if given.Topic == "" {
		return nil, missingParameter.with("this needs topic")
	} else if given.Binary != nil && given.Payload != "" {
		return nil, invalidParameter.with("give payload or payloadBase64, not both")
	}
	r, m := c.broker.Router, &core.Message{Destination: core.Topic(given.Topic)}
	if err := translate.FromHTTP(m, given.fields(), append(given.Binary, given.Payload...), r.Now()); err != nil {
		return nil, err
	}
	client, err := r.ConnectOperator(c.vpn(), c.user.name, operatorPeer(func(error) {}))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	result := client.PublishAndWait(m)
	return attributes{"matched": !result.Unmatched}, result.Err
}
