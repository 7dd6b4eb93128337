package demo

import (
	"context"
	"maps"
	"net/http"
	"net/netip"

	"sluice"
	"sluice/cmd/sluice/internal/semp"
	"sluice/core/config"
)

func configure(ctx context.Context, broker *sluice.Broker, passwordFile string, carrier netip.AddrPort) error {
	management := broker.Address(sluice.Management)
	client, err := semp.New(semp.Options{Host: management.Addr().String(), Port: management.Port(), User: config.Administrator, PasswordFile: passwordFile})
	create := func(attributes object, collection ...string) {
		if err == nil {
			_, err = semp.Send[any](ctx, client, http.MethodPost, semp.Path("config", "msgVpns", config.DefaultName)+semp.Path(collection...), attributes)
		}
	}
	queue := func(name string, settings object, topics ...string) {
		attributes := object{"queueName": name, "ingressEnabled": true, "egressEnabled": true, "permission": "consume", "maxMsgSpoolUsage": 10}
		maps.Copy(attributes, settings)
		create(attributes, "queues")
		for _, topic := range topics {
			create(object{"subscriptionTopic": topic}, "queues", name, "subscriptions")
		}
	}
	queue("#DEAD_MSG_QUEUE", nil)
	queue("orders", object{"accessType": "non-exclusive"}, "orders/>")
	queue("shipments", object{"maxRedeliveryCount": 3}, "shipments/>")
	queue("telemetry", nil, "sensors/>")
	// Nobody consumes from this one, so there is something to browse, and in the end a full queue.
	queue("audit", object{"maxMsgSpoolUsage": 2, "rejectMsgToSenderOnDiscardBehavior": "never"}, "orders/>", "payments/>")

	create(object{"restDeliveryPointName": "carrier", "enabled": true}, "restDeliveryPoints")
	create(object{"restConsumerName": "main", "enabled": true, "remoteHost": carrier.Addr().String(), "remotePort": carrier.Port(), "rejectedStatusCodeList": "422"},
		"restDeliveryPoints", "carrier", "restConsumers")
	create(object{"queueBindingName": "shipments", "postRequestTarget": "/shipments"}, "restDeliveryPoints", "carrier", "queueBindings")
	return err
}
