package smf

import (
	"sluice/core"
	"sluice/core/config"
	"sluice/protocols/smf/frame"
)

func isTemporary(request *frame.AssuredCtrl) bool { return request.Durability > frame.Durable }

// endpointOf returns the endpoint that a request names. Only a Bind to a
// temporary one may leave the name to the broker.
func endpointOf(request *frame.AssuredCtrl) (kind *config.Kind, name string, err error) {
	unnamed := request.Type == frame.Bind && isTemporary(request)
	switch queue, topicEndpoint := request.QueueName, request.TopicEndpointName; {
	case request.Durability > frame.TemporaryReliable:
		return nil, "", core.InvalidRequest.With("there is no durability %d", request.Durability)
	case queue == "" && (topicEndpoint != "" || unnamed && request.TopicName != ""):
		return config.TopicEndpoint, topicEndpoint, nil
	case topicEndpoint == "" && (queue != "" || unnamed):
		return config.Queue, queue, nil
	}
	return nil, "", core.InvalidRequest.With("the request must name either a queue or a topic endpoint")
}

func (c *conn) provision(request *frame.AssuredCtrl) error {
	kind, name, err := endpointOf(request)
	switch {
	case err != nil:
	case request.Type == frame.Create:
		_, err = c.create(kind, name, request)
	case request.Type == frame.Delete:
		err = c.client.DeleteEndpoint(kind, name)
	case kind == config.TopicEndpoint:
		err = c.client.ClearTopicEndpoint(name)
	default:
		err = core.InvalidRequest.With("a queue loses its subscriptions by SMP")
	}
	return c.refuse(err, nil)
}

// create returns the endpoint's full name.
func (c *conn) create(kind *config.Kind, name string, request *frame.AssuredCtrl) (string, error) {
	settings, err := settingsOf(request, kind)
	if err != nil {
		return "", err
	} else if isTemporary(request) {
		return c.client.CreateTemporary(kind, name, settings)
	}
	return name, c.client.CreateEndpoint(kind, name, settings)
}

func settingsOf(request *frame.AssuredCtrl, kind *config.Kind) (config.Values, error) {
	switch {
	case request.Behaviour&frame.CutThroughOn != 0:
		return nil, notImplemented("cut-through delivery")
	case request.AccessType > frame.NonExclusive || request.OthersPermission.Value > frame.PermissionDelete:
		return nil, core.InvalidRequest.With("there is no such access type or permission")
	}
	settings := config.Values{}
	set := func(given bool, attribute *config.Attribute, value any) {
		if given {
			settings[attribute.Name] = value
		}
	}
	set(request.AccessType == frame.NonExclusive, config.QueueAccessType.Attribute, config.NonExclusive)
	set(request.OthersPermission.Set, config.QueuePermission.Attribute, config.Permission(request.OthersPermission.Value).String())
	set(request.QuotaMB.Set, config.Quota(kind).Attribute, int64(request.QuotaMB.Value))
	set(request.MaxMessageSize.Set, config.QueueMaxMessageSize.Attribute, int64(request.MaxMessageSize.Value))
	set(request.RespectTTL.Set, config.QueueRespectTTL.Attribute, request.RespectTTL.Value)
	set(request.MaxRedelivery.Set, config.QueueMaxRedelivery.Attribute, int64(request.MaxRedelivery.Value))
	set(request.Behaviour&frame.NotifySenderOff != 0, config.QueueRejectToSender.Attribute, config.RejectNever)
	set(request.Behaviour&frame.NotifySenderOn != 0, config.QueueRejectToSender.Attribute, config.RejectWhileEnabled(kind))
	return settings, nil
}
