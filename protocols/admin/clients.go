package admin

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"sluice/core"
	"sluice/router"
)

var clients = &liveKind{
	collection: "clients", nameAttribute: "clientName", noun: "client", parents: ofVPN, sample: describeClient(router.ClientStatus{}, 0),
	rows: func(c *call, from string) (iter.Seq2[row, error], int, error) {
		all, err := c.broker.Router.Clients(c.vpn())
		return rowsOf(all, func(each *router.Client) bool { return each.Name() < from }, (*router.Client).Name, func(each *router.Client) attributes {
			status := each.Status()
			return c.broker.baselines.subtract(clientKey(status.Number), describeClient(status, c.broker.Router.Now()))
		}), len(all), err
	},
}

func seconds(t core.Millis) int64 { return int64(t / 1000) }

func describeClient(s router.ClientStatus, now core.Millis) attributes {
	address := ""
	if s.Address.IsValid() {
		address = s.Address.String()
	}
	return attributes{
		"clientName": s.Name, "clientId": int64(s.Number), "protocol": s.Protocol.String(),
		"clientUsername": s.Username, "originalClientUsername": s.GivenUsername, "clientProfileName": s.Profile, "aclProfileName": s.ACLProfile,
		"clientAddress": address, "platform": s.Platform, "softwareVersion": s.Version, "uptime": seconds(now - s.Connected),
		"description": s.Description, "slowSubscriber": s.Slow, "dataRxMsgCount": s.Received, "dataTxMsgCount": s.Sent,
		"rxDiscardedMsgCount": s.Refused, "txDiscardedMsgCount": s.Dropped,
		"noSubscriptionMatchRxDiscardedMsgCount": s.Unmatched, "publishTopicAclRxDiscardedMsgCount": s.Denied,
	}
}

// client returns the one that the path names after "clients".
func (c *call) client() (*router.Client, error) {
	all, err := c.broker.Router.Clients(c.vpn())
	name := c.target.rest[1]
	if at, found := slices.BinarySearchFunc(all, name, func(each *router.Client, name string) int { return strings.Compare(each.Name(), name) }); found {
		return all[at], nil
	} else if err != nil {
		return nil, err
	}
	return nil, notFound.with("client %.250q is not connected", name)
}

// clientRows makes the rows function of a collection below a client.
func clientRows[T any](list func(*router.Client) []T, rows func([]T, string) iter.Seq2[row, error]) func(*call, string) (iter.Seq2[row, error], int, error) {
	return func(c *call, from string) (iter.Seq2[row, error], int, error) {
		client, err := c.client()
		if err != nil {
			return nil, 0, err
		}
		all := list(client)
		return func(yield func(row, error) bool) {
			for r, err := range rows(all, from) {
				named := func() attributes {
					data := r.data()
					data["clientName"] = client.Name()
					return data
				}
				if !yield(row{r.name, named}, err) {
					return
				}
			}
		}, len(all), nil
	}
}

var clientSubscriptions = &liveKind{
	collection: "subscriptions", nameAttribute: "subscriptionTopic", noun: "subscription", sample: describeSubscription(router.SubscriptionStatus{}),
	rows: clientRows((*router.Client).Subscriptions, func(all []router.SubscriptionStatus, from string) iter.Seq2[row, error] {
		filter := func(s router.SubscriptionStatus) string { return s.Filter.String() }
		return rowsOf(all, func(s router.SubscriptionStatus) bool { return filter(s) < from }, filter, describeSubscription)
	}),
}

func describeSubscription(s router.SubscriptionStatus) attributes {
	priority := fmt.Sprintf("p%d", s.Priority)
	if s.Priority == 0 {
		priority = "da"
	}
	return attributes{"subscriptionTopic": s.Filter.String(), "subscriptionQos": int64(s.QoS), "dtoPriority": priority}
}

var clientSeries = &liveKind{
	collection: "rxFlows", nameAttribute: "flowId", noun: "publisher flow", sample: describeSeries(router.SeriesStatus{}),
	rows: clientRows((*router.Client).OpenedSeries, func(all []router.SeriesStatus, from string) iter.Seq2[row, error] {
		return numberedRows(all, from, func(s router.SeriesStatus) uint64 { return s.ID }, describeSeries)
	}),
}

func describeSeries(s router.SeriesStatus) attributes {
	return attributes{"flowId": int64(s.ID), "publisherId": int64(s.ID), "lastRxMsgId": int64(s.Last)}
}

var (
	flowSample  = describeFlow(router.FlowStatus{})
	clientFlows = &liveKind{
		collection: "txFlows", nameAttribute: "flowId", noun: "consumer flow", sample: flowSample, rows: clientRows((*router.Client).Flows, flowRows),
	}
	endpointFlows = &liveKind{
		collection: "txFlows", nameAttribute: "flowId", noun: "consumer flow", parents: ofEndpoint, sample: flowSample,
		rows: func(c *call, from string) (iter.Seq2[row, error], int, error) {
			endpoint, err := c.endpoint()
			if err != nil {
				return nil, 0, err
			}
			all := endpoint.Flows()
			return flowRows(all, from), len(all), nil
		},
	}
)

func flowRows(all []router.FlowStatus, from string) iter.Seq2[row, error] {
	return numberedRows(all, from, func(f router.FlowStatus) uint64 { return f.ID }, describeFlow)
}

func describeFlow(f router.FlowStatus) attributes {
	data := attributes{
		"flowId": int64(f.ID), "clientName": "", "protocol": "", "endpointName": f.Endpoint, "endpointType": endpointType(f.Kind), "activityState": "inactive",
		"bindTime": seconds(f.Since), "selector": f.Selector, "noLocalDelivery": f.NoLocal,
		"windowSize": int64(f.Window), "usedWindowSize": int64(f.Unacknowledged), "unackedMsgCount": int64(f.Unacknowledged),
		"ackedMsgCount": f.Acknowledged, "redeliveredMsgCount": f.Redelivered, "txMsgRate": f.Sent.Now,
	}
	if f.Client != nil {
		data["clientName"], data["protocol"] = f.Client.Name(), f.Client.Status().Protocol.String()
	}
	if f.Browser {
		data["activityState"] = "active-browser"
	} else if f.Active {
		data["activityState"] = "active-consumer"
	}
	return data
}
