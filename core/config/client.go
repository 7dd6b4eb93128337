package config

// Attributes of a client username.
var (
	UsernameEnabled  = ClientUsername.flag("enabled", false, "Whether the username may log in. Disabling disconnects its clients.")
	UsernamePassword = ClientUsername.password(
		"Stored as a salted hash. Changing it disconnects those who used it. Without one, the username needs a certificate or token, except [where anonymous clients are admitted](security.md#first-boot).")
	UsernameProfile       = ClientUsername.reference("clientProfileName", DefaultName, 32, "The client profile that applies.")
	UsernameACL           = ClientUsername.reference("aclProfileName", DefaultName, 32, "The ACL profile that applies.")
	UsernameOwnsEndpoints = ClientUsername.flag("guaranteedEndpointPermissionOverrideEnabled", false,
		"Whether the username has an owner's rights on every queue.")
)

// Values of ProfileCreateDurability.
const (
	OnlyDurable    = "durable"
	OnlyNonDurable = "non-durable"
)

// DepthUnit is the unit of ProfileDirectDepth, in bytes.
const DepthUnit = 2048

// Attributes of a client profile.
var (
	ProfileSend    = ClientProfile.flag("allowGuaranteedMsgSendEnabled", false, "Whether clients may publish guaranteed messages.")
	ProfileReceive = ClientProfile.flag("allowGuaranteedMsgReceiveEnabled", false, "Whether clients may consume guaranteed messages.")
	ProfileCreate  = ClientProfile.flag("allowGuaranteedEndpointCreateEnabled", false,
		"Whether clients may create endpoints, which persistent MQTT sessions, MQTT subscriptions above QoS 0 and AMQP topic receivers need too.")
	ProfileCreateDurability = ClientProfile.choice("allowGuaranteedEndpointCreateDurability", "all", []string{"all", OnlyDurable, OnlyNonDurable},
		"Which of those: a persistent session's is durable.")
	ProfileCreateOnAttach = ClientProfile.flag("createQueueOnAttachEnabled", false,
		"Whether an AMQP link to a missing queue creates it, for every username to consume from. Creating endpoints must be allowed too.")
	ProfileMaxEndpoints = ClientProfile.number("maxEndpointCountPerClientUsername", 1000, 0, maxCount,
		"Most queues and topic endpoints that a username may own and still create another.")
	ProfileTransactions    = ClientProfile.flag("allowTransactedSessionsEnabled", false, "Whether clients may use transactions.")
	ProfileMaxTransactions = ClientProfile.number("maxTransactedSessionCount", 10, 0, maxCount, "Most open transactions per client.")
	ProfileMaxTransacted   = ClientProfile.number("maxMsgsPerTransaction", 256, 1, 20_000, "Most messages sent and consumed in one transaction.")
	ProfileShare           = ClientProfile.flag("allowSharedSubscriptionsEnabled", false, "Whether clients may use shared subscriptions.")
	ProfileRejectNoMatch   = ClientProfile.flag("rejectMsgToSenderOnNoSubscriptionMatchEnabled", false,
		"Whether a guaranteed message that matches no subscription is refused.")
	ProfileMaxFlows         = ClientProfile.number("maxEgressFlowCount", 1000, 0, maxCount, "Most consumer flows per client.")
	ProfileMaxIngressFlows  = ClientProfile.number("maxIngressFlowCount", 1000, 0, maxCount, "Most SMF publisher flows per client.")
	ProfileCompression      = ClientProfile.flag("compressionEnabled", true, "Whether SMF clients may use the compressed port.")
	ProfileMaxSubscriptions = ClientProfile.number("maxSubscriptionCount", 500_000, 0, maxCount, "Most subscriptions per client.")
	ProfileDirectDepth      = ClientProfile.number("queueDirect1MaxDepth", 20_000, 2, 262_144,
		"Direct messages buffered for a slow subscriber, in units of 2,048 bytes. More are discarded.")
)

func init() {
	ClientUsername.fixed(false, "subscriptionManagerEnabled")

	ClientProfile.fixed("", "apiQueueManagementCopyFromOnCreateTemplateName", "apiTopicEndpointManagementCopyFromOnCreateTemplateName")
	ClientProfile.label("allowBridgeConnectionsEnabled", false, "there are no bridges")
	ClientProfile.fixed(false, "elidingEnabled")
	ClientProfile.fixed(platformLimit, "maxConnectionCountPerClientUsername", "maxTransactionCount")
	ClientProfile.fixed(20_000, "queueGuaranteed1MaxDepth")
	ClientProfile.fixed(30, "serviceMinKeepaliveTimeout")
}
