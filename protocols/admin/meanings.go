package admin

import (
	"strings"

	"sluice/core/config"
)

// meaningOf documents an attribute of state, and is empty for one that it does not know.
func meaningOf(name string) string {
	if doc, known := meanings[name]; known {
		return doc
	}
	for _, service := range config.Services {
		if name == "service"+service.ID+"Up" {
			return "Whether the port for " + service.Label + " is open."
		}
	}
	for cause, which := range map[string]string{"maxTtlExpired": "Expired messages", "maxRedeliveryExceeded": "Messages out of redeliveries"} {
		if fate, found := strings.CutPrefix(name, cause); found {
			return which + map[string]string{
				"DiscardedMsgCount": " that were dropped.", "ToDmqMsgCount": " that moved to the dead message queue.",
				"ToDmqFailedMsgCount": " that were lost, as the dead message queue could not take them.",
			}[fate]
		}
	}
	return ""
}

// meanings has one entry for a name, whichever objects have it. Times are Unix seconds.
var meanings = map[string]string{
	"msgVpnName": ancestorDoc, "queueName": "The queue's name. An MQTT session's queue has none.", "topicEndpointName": ancestorDoc,
	"mqttSessionClientId": ancestorDoc,

	// About the API.
	"sempVersion":       "The version of SEMP whose names and defaults Sluice uses.",
	"username":          "The management user.",
	"globalAccessLevel": "Its level for the whole broker.",

	// Traffic, from the broker's side.
	"dataRxMsgCount":            "Messages received since the broker started.",
	"dataTxMsgCount":            "Messages sent since the broker started.",
	"rxMsgRate":                 "Messages that arrived in the last whole second.",
	"txMsgRate":                 "Messages sent in the last whole second.",
	"averageRxMsgRate":          "Messages that arrived a second, over the last minute.",
	"averageTxMsgRate":          "Messages sent a second, over the last minute.",
	"rxMsgRateByProtocol":       "`rxMsgRate` by the publishers' protocol.",
	"txMsgRateByProtocol":       "`txMsgRate` by the consumers' protocol.",
	"discardedMsgCountByReason": "Every message refused or dropped, by reason.",
	"toDmqMsgCountByReason":     "Every message moved to a dead message queue, by reason.",

	// VPNs.
	"state":                 "`up` if it is enabled, or `down`.",
	"msgSpoolMsgCount":      "Stored messages, each counted once however many endpoints hold it.",
	"msgSpoolUsage":         "The size of the stored messages, in bytes.",
	"discardedRxMsgCount":   "Messages refused, unmatched or rolled back on arrival. One that the spool refuses counts for each endpoint that it was for.",
	"discardedTxMsgCount":   "Messages given up or deleted after they were accepted.",
	"subscriptionCount":     "Subscriptions held by clients and sessions.",
	"clientCountByProtocol": "Connected clients.",
	"bufferUsage":           "Bytes of memory that its clients' connections and buffers take.",
	"bufferLimit":           "The most that `bufferUsage` may be.",

	// Endpoints.
	"durable":             "Whether it outlasts its client's connection.",
	"createdByManagement": "Whether an operator made it, and not a client.",
	"networkTopic":        "The topic that addresses it.",
	"destinationTopic":    "The subscription that its consumer gave it.",
	"selector":            "Its selector, or empty.",
	"depth":               "Messages held, with those delivered and not yet acknowledged.",
	"msgSpoolPeakUsage":   "The most bytes that it has held.",
	"spooledMsgCount":     "All the messages that it ever took.",
	"spooledByteCount":    "All the bytes that it ever took.",
	"txUnackedMsgCount":   "Messages delivered and not yet acknowledged.",
	"redeliveredMsgCount": "Deliveries of a message that may have been delivered before, since the broker started.",
	"lowestMsgId":         "The `msgId` of its oldest message, or 0.",
	"highestMsgId":        "The `msgId` of its newest message, or 0.",
	"lastSpooledMsgId":    "The `msgId` of the last message that it took.",
	"replayState":         "Always `complete`: Sluice has no replay.",
	"bindCount":           "Consumers and browsers that are bound.",
	"bindCountByProtocol": "Consumers that are bound.",
	"bindRequestCount":    "Attempts to consume or browse since the broker started.",
	"bindSuccessCount":    "Attempts to consume or browse that succeeded, since the broker started.",

	"alreadyBoundBindFailureCount":         "Binds refused as it allows one consumer.",
	"disabledBindFailureCount":             "Binds refused for want of `egressEnabled`.",
	"invalidSelectorBindFailureCount":      "Binds refused for their selector.",
	"maxBindCountExceededBindFailureCount": "Binds refused at `maxBindCount`.",
	"otherBindFailureCount":                "Binds refused for any other cause, such as a missing permission.",

	"maxMsgSpoolUsageExceededDiscardedMsgCount": "Messages refused for its quota or the VPN's.",
	"maxMsgSizeExceededDiscardedMsgCount":       "Messages refused for their size.",
	"disabledDiscardedMsgCount":                 "Messages refused for want of `ingressEnabled`.",
	"lowPriorityMsgCongestionDiscardedMsgCount": "Messages refused above `rejectLowPriorityMsgLimit`.",
	"clientProfileDeniedDiscardedMsgCount":      "Messages that their publisher's client profile refused, since the broker started.",
	"noLocalDeliveryDiscardedMsgCount":          "Messages not taken because its consumer published them, since the broker started.",
	"destinationGroupErrorDiscardedMsgCount":    "Messages not taken because another endpoint rejected them to their sender.",
	"maxTtlExceededDiscardedMsgCount":           "Always 0: SEMP counts hop limits here, and Sluice has none.",
	"deletedMsgCount":                           "Messages deleted by an operator, a browser or a change of a topic endpoint's subscription.",

	// Clients and their subscriptions.
	"clientName":                             "The client's name, or empty if none is connected. The broker makes up those that start with `#`.",
	"clientId":                               "A number for this connection.",
	"protocol":                               "`smf`, `mqtt`, `amqp`, `rest` or `management`.",
	"clientUsername":                         "The client username that applies.",
	"originalClientUsername":                 "The username that the client gave.",
	"clientProfileName":                      "The client profile that applies.",
	"aclProfileName":                         "The ACL profile that applies.",
	"clientAddress":                          "The client's IP address.",
	"platform":                               "What it says that it runs on.",
	"description":                            "How an SMF client describes itself, or an AMQP client's container id.",
	"softwareVersion":                        "The version that the client says it has.",
	"uptime":                                 "Seconds since it connected.",
	"slowSubscriber":                         "Whether a direct message for it found no room in the last ten seconds.",
	"rxDiscardedMsgCount":                    "Its messages that were discarded before the spool.",
	"txDiscardedMsgCount":                    "Direct messages for it that were never sent.",
	"noSubscriptionMatchRxDiscardedMsgCount": "Its messages that matched no subscription.",
	"publishTopicAclRxDiscardedMsgCount":     "Its messages that its ACL profile refused.",
	"subscriptionTopic":                      "The filter, in the syntax of the client's protocol.",
	"subscriptionQos":                        "The highest QoS at which it delivers.",
	"dtoPriority":                            "`p1` to `p4` for deliver-to-one messages, or `da` if it gets them all.",

	// MQTT sessions.
	"clean": "Whether it ends with its connection.",
	"will":  "Whether it holds a will.",

	// Flows.
	"flowId":          "The flow's number.",
	"publisherId":     "The publisher's number.",
	"lastRxMsgId":     "The number of its latest message that has been synced.",
	"endpointName":    "What it is bound to.",
	"endpointType":    "`queue` or `topic-endpoint`.",
	"activityState":   "`active-consumer`, `active-browser` or `inactive`.",
	"bindTime":        "When it was bound, in Unix seconds.",
	"noLocalDelivery": "Whether it declines its own client's messages.",
	"windowSize":      "The most messages that it may hold unacknowledged.",
	"usedWindowSize":  "The same as `unackedMsgCount`.",
	"unackedMsgCount": "Messages delivered and not yet acknowledged.",
	"ackedMsgCount":   "Messages that it has acknowledged.",

	// Messages.
	"msgId":                 "Its position in this endpoint, from 1. None is used twice.",
	"replicationGroupMsgId": "Its id for copying.",
	"destination":           "Its topic, or `#P2P/QUE/q` for queue q.",
	"spooledTime":           "When it arrived, in Unix seconds.",
	"expiryTime":            "When it expires, in Unix seconds, or 0.",
	"deliveryEligibleTime":  "When it may next be delivered, in Unix seconds, or 0.",
	"attachmentSize":        "The payload's size in bytes.",
	"contentSize":           "Always 0: `attachmentSize` has the whole payload.",
	"priority":              "Its priority.",
	"dmqEligible":           "Whether it may move to a dead message queue.",
	"redeliveryCount":       "Its failed deliveries.",
	"undelivered":           "Whether it has certainly never been delivered.",
	"awaitingAck":           "Whether a consumer has it now.",
	"publisherName":         "Its publisher's `clientName`, or empty if that is no longer known.",
	"partitionKey":          "Its partition key, or empty.",
	"deadReason":            "Why it moved to a dead message queue, or empty.",
	"deadFrom":              "The endpoint that it moved from, or empty.",
	"deliveryMode":          "`direct`, `non-persistent` or `persistent`.",
	"applicationMsgId":      "The id that its publisher gave it.",
	"applicationMsgType":    "The type that its publisher gave it.",
	"correlationId":         "Its correlation id.",
	"replyTo":               "Where replies go, as a topic.",
	"contentType":           "Its media type.",
	"contentEncoding":       "Its content encoding.",
	"userProperties":        "Its user properties, in order.",
	"bodyKind":              "`bytes`, `text`, `map`, `stream` or `object`.",
	"payload":               "The payload, or its start.",
	"payloadEncoding":       "`text` or `base64`.",
	"payloadTruncated":      "Whether there is more. Ask for the one message to get it all.",

	// Recent discards and streams.
	"rank":                      "Its place in the list, from 1.",
	"time":                      "When the first of them was lost, in Unix seconds.",
	"reason":                    "Why they were lost.",
	"fate":                      "`discarded`, `moved-to-dmq` or `dmq-failed`.",
	"count":                     "How many messages this stands for.",
	"topic":                     "The topic, or `#P2P/QUE/q` for queue q.",
	"where":                     "The endpoint or subscriber that lost it, or empty if it reached none.",
	"queueNames":                "Queues that its messages go to.",
	"topicEndpointNames":        "Topic endpoints that its messages go to.",
	"subscriberCountByProtocol": "Other subscribers that get its messages.",

	// Explanations and actions.
	"aclAllows":            "Whether the ACL profile allows the topic.",
	"accepted":             "Whether the broker would accept the message.",
	"refusal":              "Why the broker would refuse the message, or empty.",
	"matches":              "All that subscribe to the topic, up to 1,000, those that would not get the message first.",
	"matchCount":           "How many subscribe to the topic.",
	"matched":              "Whether the message matched a subscription or named a queue.",
	"movedMsgCount":        "Messages that were moved.",
	"leftMsgCountByReason": "Messages that stayed, by why.",
	"nextMsgId":            "The `fromMsgId` with which to go on, or 0 at the end.",

	// REST delivery points.
	"up":                              "Whether it works now.",
	"lastFailureReason":               "The last thing that went wrong, or why it is idle.",
	"lastFailureTime":                 "When that was, in Unix seconds.",
	"remoteOutgoingConnectionUpCount": "Open connections.",
	"httpRequestTxMsgCount":           "Requests sent.",
	"httpResponseSuccessRxMsgCount":   "Responses that acknowledged a message.",
	"httpResponseErrorRxMsgCount":     "Responses that acknowledged nothing.",
	"httpRequestTimedOutTxMsgCount":   "Requests that got no response in time.",
	"httpRequestInvalidMsgCount":      "Messages of which no request could be made.",
	"replyPublishedMsgCount":          "Responses published as replies.",
	"replyDiscardedMsgCount":          "Replies that could not be published.",
}
