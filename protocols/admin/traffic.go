package admin

import (
	"iter"

	"sluice/router"
	"sluice/spool/state"
)

// The collections in this file are not in SEMP.

var recentDiscards = &liveKind{
	collection: "recentDiscards", nameAttribute: "rank", noun: "recent discard", parents: ofVPN, sample: describeDiscard(router.RecentDiscard{}),
	rows: func(c *call, from string) (iter.Seq2[row, error], int, error) {
		all, err := c.broker.Router.RecentDiscards(c.vpn())
		return rankedRows(all, from, "rank", describeDiscard), len(all), err
	},
}

var fateNames = [...]string{state.Dropped: "discarded", state.Moved: "moved-to-dmq", state.MoveFailed: "dmq-failed"}

func describeDiscard(d router.RecentDiscard) attributes {
	return attributes{
		"rank": int64(0), "time": seconds(d.At), "reason": d.Reason.Error(), "fate": fateNames[d.Fate], "count": d.Count,
		"topic": d.Destination.Topic(), "publisherName": d.Publisher, "where": d.Where,
	}
}

var streams = &liveKind{
	collection: "streams", nameAttribute: "rank", noun: "stream of messages", parents: ofVPN, sample: describeStream(router.Stream{}),
	rows: func(c *call, from string) (iter.Seq2[row, error], int, error) {
		all, err := c.broker.Router.Streams(c.vpn())
		return rankedRows(all, from, "rank", describeStream), len(all), err
	},
}

func describeStream(s router.Stream) attributes {
	return attributes{
		"rank": int64(0), "protocol": s.From.String(), "topic": s.To.Topic(), "rxMsgRate": s.Now, "averageRxMsgRate": s.Minute, "dataRxMsgCount": s.Messages,
		"queueNames": append([]string{}, s.Queues...), "topicEndpointNames": append([]string{}, s.TopicEndpoints...),
		"subscriberCountByProtocol": byProtocol(func(p router.Protocol) int64 { return int64(s.Subscribers[p]) }),
	}
}

func byProtocol(value func(router.Protocol) int64) attributes {
	all := attributes{}
	for p := range router.ProtocolCount {
		all[p.String()] = value(p)
	}
	return all
}

// addTraffic adds a VPN's figures for one direction, "rx" or "tx".
func addTraffic(data attributes, direction string, all *[router.ProtocolCount]router.Throughput) {
	var total router.Throughput
	for _, each := range all {
		total.Messages, total.Now, total.Minute = total.Messages+each.Messages, total.Now+each.Now, total.Minute+each.Minute
	}
	data["data"+capitalized(direction)+"MsgCount"], data[direction+"MsgRate"], data["average"+capitalized(direction)+"MsgRate"] = total.Messages, total.Now, total.Minute
	data[direction+"MsgRateByProtocol"] = byProtocol(func(p router.Protocol) int64 { return all[p].Now })
}
