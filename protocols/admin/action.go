package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
)

// action is a PUT of the action API.
type action struct {
	// path follows that of an object of one of the kinds. A segment in braces is a name.
	path    string
	parents []*config.Kind
	doc     string
	// arguments is a struct whose fields are the body's attributes, and result a
	// sample of the response's data, if it has any.
	arguments any
	result    attributes
	perform   func(*call) (attributes, error)
}

func newAction[Arguments any](path string, parents []*config.Kind, doc string, result attributes, perform func(*call, *Arguments) (attributes, error)) *action {
	var zero Arguments
	return &action{path, parents, doc, zero, result, func(c *call) (attributes, error) {
		var given Arguments
		if err := readArguments(c.request, &given); err != nil {
			return nil, err
		}
		return perform(c, &given)
	}}
}

func readArguments(r *http.Request, into any) error {
	values, err := readValues(r)
	if err != nil {
		return err
	}
	body, _ := json.Marshal(values) // which were JSON
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalidParameter.with("%s must be %s", wrong.Field, cmp.Or(typeNames[wrong.Type.Kind()], "a string"))
	} else if err != nil {
		return invalidParameter.with("%.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

var typeNames = map[reflect.Kind]string{reflect.Uint32: "a whole number from 0", reflect.Uint64: "a whole number from 0", reflect.Map: "an object", reflect.Bool: "true or false"}

type none struct{}

var actions = []*action{
	newAction("deleteMsgs", ofEndpoint, "Delete its messages, all by default.", attributes{"deletedMsgCount": int64(0), "nextMsgId": int64(0)}, (*call).deleteMessages),
	newAction("msgs/{msgId}/delete", ofEndpoint, "Delete one message.", nil, (*call).deleteMessage),
	newAction("copyMsgFromQueue", ofEndpoint, "Copy a message into it.", nil, (*call).copyFromQueue),
	newAction("copyMsgFromTopicEndpoint", ofEndpoint, "Copy a message into it.", nil, (*call).copyFromTopicEndpoint),
	newAction("redriveMsgs", ofEndpoint, "Move its dead messages back to where they came from.", describeRedriven(router.Redriven{}), (*call).redrive),
	newAction("clearStats", slices.Concat(ofVPN, ofEndpoint), "Show its counters from zero, until the broker restarts.", nil, (*call).clearStats),
	newAction("publish", ofVPN, "Publish a message, whatever the ACLs say.", attributes{"matched": false}, (*call).publish),
	newAction("clients/{clientName}/disconnect", ofVPN, "Disconnect a client.", nil, (*call).disconnect),
	newAction("clients/{clientName}/clearStats", ofVPN, "Show a client's counters from zero.", nil, (*call).clearClientStats),
}

func (a *action) matches(t *target) bool {
	return slices.Contains(a.parents, t.kind) && slices.EqualFunc(strings.Split(a.path, "/"), t.rest, func(pattern, segment string) bool {
		return pattern == segment || pattern[0] == '{'
	})
}

func (c *call) serveAction() (*response, error) {
	at := slices.IndexFunc(actions, func(a *action) bool { return a.matches(&c.target) })
	if at < 0 && len(c.target.rest) == 1 && strings.Contains(c.target.rest[0], "Replay") {
		return nil, errNoReplay
	} else if at < 0 {
		var known []string
		for _, a := range actions {
			if slices.Contains(a.parents, c.target.kind) {
				known = append(known, a.path)
			}
		}
		return nil, invalidPath.with("there is no such action; %s has %s", c.target.kind.One(), cmp.Or(strings.Join(known, ", "), "none"))
	}
	if _, err := c.broker.Router.Config().Find(c.target.path()); err != nil {
		return nil, err
	}
	result, err := actions[at].perform(c)
	if result == nil {
		return &response{}, err
	}
	return &response{Data: result}, err
}

// span is Sluice's addition to SEMP's arguments, so that long work can be done in steps.
type span struct {
	From  uint64 `json:"fromMsgId"   doc:"The first message to handle."`
	To    uint64 `json:"toMsgId"     doc:"The last. Absent or 0, there is no limit."`
	Limit uint32 `json:"maxMsgCount" doc:"The most to handle, unless 0. The response's nextMsgId then says where to go on, or is 0."`
}

func (s span) forRouter() router.Span {
	return router.Span{First: s.From, Last: s.To, Limit: int(s.Limit)}
}

func (c *call) deleteMessages(given *span) (attributes, error) {
	endpoint, err := c.endpoint()
	if err != nil {
		return nil, err
	}
	deleted, next, err := endpoint.Delete(given.forRouter())
	if *given == (span{}) { // as in SEMP
		return nil, err
	}
	return attributes{"deletedMsgCount": int64(deleted), "nextMsgId": int64(next)}, err
}

func (c *call) deleteMessage(*none) (attributes, error) {
	id, deleted := numberIn(c.target.rest[1]), 0
	endpoint, err := c.endpoint()
	if err == nil && id != 0 {
		deleted, _, err = endpoint.Delete(router.Span{First: id, Last: id})
	}
	if err == nil && deleted == 0 {
		err = notFound.with("message %.80q does not exist", c.target.rest[1])
	}
	return nil, err
}

type (
	fromQueue struct {
		Source string `json:"sourceQueueName"       doc:"The queue that has it, and keeps it."`
		ID     string `json:"replicationGroupMsgId" doc:"The message's."`
	}
	fromTopicEndpoint struct {
		Source string `json:"sourceTopicEndpointName" doc:"The topic endpoint that has it, and keeps it."`
		ID     string `json:"replicationGroupMsgId"   doc:"The message's."`
	}
)

func (c *call) copyFromQueue(given *fromQueue) (attributes, error) {
	return nil, c.copyMessage(config.Queue, given.Source, given.ID)
}

func (c *call) copyFromTopicEndpoint(given *fromTopicEndpoint) (attributes, error) {
	return nil, c.copyMessage(config.TopicEndpoint, given.Source, given.ID)
}

func (c *call) copyMessage(kind *config.Kind, sourceName, id string) error {
	if sourceName == "" || id == "" {
		return missingParameter.with("this needs the source %s's name and replicationGroupMsgId", kind.Noun)
	}
	sourceID, position, err := parseGroupMessageID(id)
	source, noSource := c.endpointNamed(kind, sourceName)
	target, noTarget := c.endpoint()
	if err = cmp.Or(err, noSource, noTarget); err != nil {
		return err
	}
	if err = core.Deleted; source.ID() == sourceID {
		err = target.CopyFrom(source, position)
	}
	if errors.Is(err, core.Deleted) {
		return notFound.with("%s %q has no message %s", kind.Noun, sourceName, id)
	}
	return err
}

type redriveArguments struct {
	span
	Queue string `json:"toQueueName" doc:"A queue to move them all to instead, dead or not."`
}

func (c *call) redrive(given *redriveArguments) (attributes, error) {
	from, err := c.endpoint()
	var to *router.Endpoint
	if err == nil && given.Queue != "" {
		to = new(router.Endpoint)
		*to, err = c.endpointNamed(config.Queue, given.Queue)
	}
	if err != nil {
		return nil, err
	}
	result, err := from.Redrive(given.forRouter(), to)
	return describeRedriven(result), err
}

// leftBecause words the reasons whose own text would not say it.
var leftBecause = map[core.Reason]string{core.QueueNotFound: "no queue to go back to", core.AlreadyBound: "held by a consumer"}

func describeRedriven(r router.Redriven) attributes {
	left := attributes{}
	for reason, n := range r.Left {
		left[cmp.Or(leftBecause[reason], reason.Error())] = int64(n)
	}
	return attributes{"movedMsgCount": int64(r.Moved), "leftMsgCountByReason": left, "nextMsgId": int64(r.Next)}
}

func (c *call) disconnect(*none) (attributes, error) {
	client, err := c.client()
	if err == nil {
		client.Kick()
	}
	return nil, err
}
