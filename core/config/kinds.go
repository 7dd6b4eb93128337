package config

// DefaultName is the name of the VPN that first boot creates, and of the client
// username, client profile and ACL profile that every VPN has.
const DefaultName = "default"

// The kinds of object, as a tree. Their attributes follow in a file each.
var (
	// Broker is the root of a configuration. It has no name or attributes.
	Broker = &Kind{Noun: "broker"}

	VPN = newKind(Broker, "message VPN", "msgVpns", "msgVpnName", nameRule(32, "*?"))

	ClientProfile = newKind(VPN, "client profile", "clientProfiles", "clientProfileName",
		patternRule(`[A-Za-z0-9_-]{1,32}`, "1 to 32 letters, digits, `_` or `-`"))
	ACLProfile     = newKind(VPN, "ACL profile", "aclProfiles", "aclProfileName", nameRule(32, "*?"))
	ClientUsername = newKind(VPN, "client username", "clientUsernames", "clientUsername",
		patternRule(`[ -)+->@-~]{1,189}`, "1 to 189 printable ASCII characters, without `*` or `?`"))

	Queue             = newKind(VPN, "queue", "queues", "queueName", queueNames)
	QueueSubscription = newKind(Queue, "subscription", "subscriptions", "subscriptionTopic", queueSubscriptions)
	TopicEndpoint     = newKind(VPN, "topic endpoint", "topicEndpoints", "topicEndpointName", queueNames)

	DeliveryPoint = newKind(VPN, "REST delivery point", "restDeliveryPoints", "restDeliveryPointName", nameRule(100, "*?"))
	QueueBinding  = newKind(DeliveryPoint, "queue binding", "queueBindings", "queueBindingName", queueNames)
	RESTConsumer  = newKind(DeliveryPoint, "REST consumer", "restConsumers", "restConsumerName", nameRule(32, "*?"))

	RequestHeader   = newKind(QueueBinding, "request header", "requestHeaders", "headerName", headerNames)
	ProtectedHeader = newKind(QueueBinding, "protected request header", "protectedRequestHeaders", "headerName", headerNames)
)

const (
	// MaxSpoolMB is the largest quota, which in practice leaves the disk as the bound.
	MaxSpoolMB = 6_000_000
	// MB is the unit of quotas, in bytes.
	MB = 1 << 20

	// platformLimit is the default of the counts that SEMP leaves to the broker's size.
	platformLimit = 1_000_000
	maxCount      = 1<<31 - 1
)
