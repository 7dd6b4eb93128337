package admin

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
	"sluice/spool/state"
)

// The broker's metrics. No label has a topic, a client or a temporary endpoint in
// it, since clients could make any number of those.
var (
	diskFull = gauge("disk_full", "Whether guaranteed messages are refused for want of disk.")

	vpnEnabled         = gauge("vpn_enabled", "Whether clients may connect.", "vpn")
	vpnClients         = gauge("vpn_clients", "Connected clients.", "vpn", "protocol")
	vpnSessions        = gauge("vpn_mqtt_sessions", "MQTT sessions, connected or not.", "vpn")
	vpnSubscriptions   = gauge("vpn_subscriptions", "Subscriptions held by clients and sessions.", "vpn")
	vpnEndpoints       = gauge("vpn_endpoints", "Queues and topic endpoints, temporary ones included.", "vpn")
	vpnUnmeasured      = gauge("vpn_unmeasured_endpoints", "Durable endpoints that have no series in this scrape.", "vpn")
	vpnMessages        = gauge("vpn_spool_messages", "Stored messages, each counted once.", "vpn")
	vpnBytes           = gauge("vpn_spool_bytes", "The size of the stored messages.", "vpn")
	vpnQuota           = gauge("vpn_spool_quota_bytes", "The most that may be stored.", "vpn")
	vpnBuffered        = gauge("vpn_buffer_bytes", "Memory that its clients' connections and buffers take.", "vpn")
	vpnBufferLimit     = gauge("vpn_buffer_limit_bytes", "The most memory that they may take.", "vpn")
	vpnReceived        = counter("vpn_received_messages", "Messages from publishers.", "vpn", "protocol")
	vpnSent            = counter("vpn_sent_messages", "Messages to consumers and subscribers.", "vpn", "protocol")
	vpnDiscarded       = counter("vpn_discarded_messages", "Messages refused, dropped or moved to a dead message queue.", "vpn", "reason", "fate")
	vpnConfirmDuration = gauge("vpn_confirm_seconds", "From a guaranteed message's arrival to its answer, for the first of each batch.", "vpn").desc
	vpnWaitDuration    = gauge("vpn_wait_seconds", "From a stored message's arrival to its first delivery, for the first of each batch.", "vpn").desc

	endpointLabels      = []string{"vpn", "type", "name"}
	endpointMessages    = gauge("endpoint_messages", "Messages held, with those not yet acknowledged.", endpointLabels...)
	endpointUnacked     = gauge("endpoint_unacknowledged_messages", "Messages delivered and not yet acknowledged.", endpointLabels...)
	endpointBytes       = gauge("endpoint_bytes", "The size of the messages held.", endpointLabels...)
	endpointQuota       = gauge("endpoint_quota_bytes", "The most that it may hold; 0 keeps only the newest message.", endpointLabels...)
	endpointConsumers   = gauge("endpoint_consumers", "Consumers and browsers that are bound.", endpointLabels...)
	endpointSpooled     = counter("endpoint_spooled_messages", "Messages that it took.", endpointLabels...)
	endpointSent        = counter("endpoint_sent_messages", "Deliveries to consumers.", endpointLabels...)
	endpointRedelivered = counter("endpoint_redelivered_messages", "Deliveries of a message that may have been delivered before.", endpointLabels...)
	endpointDiscarded   = counter("endpoint_discarded_messages", "Messages refused, dropped or moved to a dead message queue.", "vpn", "type", "name", "reason", "fate")

	webhookUp       = gauge("webhook_up", "Whether an enabled REST delivery point can pass messages.", "vpn", "name")
	webhookRequests = counter("webhook_requests", "Requests of an enabled REST delivery point that have ended.", "vpn", "name", "outcome")
)

// usualDiscards have a series from the start: Prometheus sees no increase in one that appears at 1.
var usualDiscards = func() (all []state.Discard) {
	for _, reason := range []core.Reason{
		core.NotAuthorized, core.PublishDenied, core.SubscribeDenied, core.MessageTooLarge, core.QueueNotFound, core.QueueFull, core.QueueDisabled,
		core.SpoolFull, core.DiskFull, core.MemoryFull, core.LowPriority, core.NoSubscriptionMatch, core.SlowSubscriber, core.Undeliverable,
	} {
		all = append(all, state.Discard{Reason: reason})
	}
	for _, reason := range []core.Reason{core.Expired, core.RedeliveryLimit, core.RejectedByConsumer} {
		for fate := range fateNames {
			all = append(all, state.Discard{Reason: reason, Fate: state.Fate(fate)})
		}
	}
	return all
}()

// measure does not wait for a sync, so that a stalled disk can still be seen.
func (b *Broker) measure(out scrape, measured int) {
	out.add(diskFull, oneIf(b.Router.DiskFull()))
	for _, vpn := range b.Router.Config().Children(config.VPN) {
		if status, err := b.Router.VPNStatus(vpn.Name); err == nil { // or it has just been deleted
			out.addVPN(vpn, &status)
			b.measureEndpoints(out, vpn, measured)
			b.measureWebhooks(out, vpn)
		}
	}
}

func (out scrape) addVPN(vpn *config.Object, status *router.VPNStatus) {
	out.add(vpnEnabled, oneIf(config.VPNEnabled.Of(vpn)), vpn.Name)
	out.add(vpnSessions, float64(status.Sessions), vpn.Name)
	out.add(vpnSubscriptions, float64(status.Subscriptions), vpn.Name)
	out.add(vpnEndpoints, float64(len(vpn.Children(config.Queue))+len(vpn.Children(config.TopicEndpoint))), vpn.Name)
	out.add(vpnMessages, float64(status.Messages), vpn.Name)
	out.add(vpnBytes, float64(status.Bytes), vpn.Name)
	out.add(vpnQuota, float64(config.VPNSpoolMB.Of(vpn)*config.MB), vpn.Name)
	out.add(vpnBuffered, float64(status.Buffered), vpn.Name)
	out.add(vpnBufferLimit, float64(status.BufferLimit), vpn.Name)
	for p := range router.ProtocolCount {
		out.add(vpnClients, float64(status.ClientsBy[p]), vpn.Name, p.String())
		out.add(vpnReceived, float64(status.Received[p].Messages), vpn.Name, p.String())
		out.add(vpnSent, float64(status.Sent[p].Messages), vpn.Name, p.String())
	}
	for _, kind := range usualDiscards {
		status.Discards[kind] += 0
	}
	for kind, n := range status.Discards {
		out.add(vpnDiscarded, float64(n), vpn.Name, kind.Reason.Error(), fateNames[kind.Fate])
	}
	out <- histogram(vpnConfirmDuration, &status.Confirming, vpn.Name)
	out <- histogram(vpnWaitDuration, &status.Waiting, vpn.Name)
}

func histogram(desc *prometheus.Desc, l *router.Latencies, vpn string) prometheus.Metric {
	total, buckets := uint64(0), map[float64]uint64{}
	for i, n := range l.Counts {
		if total += n; i < len(router.LatencyBounds) {
			buckets[router.LatencyBounds[i].Seconds()] = total
		}
	}
	return prometheus.MustNewConstHistogram(desc, total, l.Seconds, buckets, vpn) // a VPN's name is UTF-8
}

// measureEndpoints takes the deepest, which are those that an alert would be about.
func (b *Broker) measureEndpoints(out scrape, vpn *config.Object, measured int) {
	type endpoint struct {
		*config.Object
		router.EndpointStatus
	}
	var all []*endpoint
	for _, kind := range ofEndpoint {
		for _, o := range configAPI.listed(vpn.Children(kind)) {
			if status, err := b.Router.EndpointStatus(vpn.Name, kind, o.Name); err == nil {
				all = append(all, &endpoint{o, status})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *endpoint) int { return cmp.Compare(b.Messages, a.Messages) })
	out.add(vpnUnmeasured, float64(max(0, len(all)-measured)), vpn.Name)
	for _, e := range all[:min(len(all), measured)] {
		labels := []string{vpn.Name, endpointType(e.Kind), e.Name}
		out.add(endpointMessages, float64(e.Messages), labels...)
		out.add(endpointUnacked, float64(e.Unacknowledged), labels...)
		out.add(endpointBytes, float64(e.Bytes), labels...)
		out.add(endpointQuota, float64(config.QuotaMB(e.Object)*config.MB), labels...)
		out.add(endpointConsumers, float64(e.Consumers), labels...)
		out.add(endpointSpooled, float64(e.SpooledMessages), labels...)
		out.add(endpointSent, float64(e.Sent.Messages), labels...)
		out.add(endpointRedelivered, float64(e.Redelivered), labels...)
		for kind, n := range e.Discards {
			out.add(endpointDiscarded, float64(n), append(labels, kind.Reason.Error(), fateNames[kind.Fate])...)
		}
	}
}

var webhookOutcomes = map[string]string{
	"success": "httpResponseSuccessRxMsgCount", "error": "httpResponseErrorRxMsgCount", "timeout": "httpRequestTimedOutTxMsgCount",
}

func (b *Broker) measureWebhooks(out scrape, vpn *config.Object) {
	for _, point := range vpn.Children(config.DeliveryPoint) {
		if !config.DeliveryPointEnabled.Of(point) || !config.VPNEnabled.Of(vpn) {
			continue
		}
		path := config.At(config.DeliveryPoint, vpn.Name, point.Name)
		out.add(webhookUp, oneIf(b.DeliveryStatus(path)["up"] == true), vpn.Name, point.Name)
		for outcome, attribute := range webhookOutcomes {
			var total int64
			for _, consumer := range point.Children(config.RESTConsumer) {
				n, _ := b.DeliveryStatus(path.Child(config.RESTConsumer, consumer.Name))[attribute].(int64)
				total += n
			}
			out.add(webhookRequests, float64(total), vpn.Name, point.Name, outcome)
		}
	}
}
