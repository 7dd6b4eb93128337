package frame

// AssuredType is the kind of an AssuredCtrl message. A response has its request's.
type AssuredType uint8

// AssuredCtrl message types.
const (
	OpenFlow  AssuredType = 0x00
	ClientAck AssuredType = 0x03
	Bind      AssuredType = 0x04
	Unbind    AssuredType = 0x05
	// UnsubscribeEndpoint removes a topic endpoint's subscription.
	UnsubscribeEndpoint AssuredType = 0x06
	CloseFlow           AssuredType = 0x07
	Create              AssuredType = 0x08
	Delete              AssuredType = 0x09
	TransactionCtrl     AssuredType = 0x0b
	FlowChangeUpdate    AssuredType = 0x0c
)

func (t AssuredType) known() bool {
	return t == OpenFlow || t >= ClientAck && t <= Delete || t == TransactionCtrl || t == FlowChangeUpdate
}

// Durability says whether an endpoint outlives its consumer. Zero is absent.
type Durability uint8

// Durabilities.
const (
	Durable Durability = 1 + iota
	Temporary
	TemporaryReliable
)

// AccessType says how many of an endpoint's consumers are active. Zero is absent.
type AccessType uint8

// Access types.
const (
	Exclusive AccessType = 1 + iota
	NonExclusive
)

// FlowType tells a consumer from a browser. Zero is absent.
type FlowType uint8

// Flow types.
const (
	Consumer FlowType = 1 + iota
	Browser
)

// Permission is what a client may do to an endpoint. Each includes those before it.
type Permission uint8

// Permissions.
const (
	PermissionNone Permission = iota
	PermissionReadOnly
	PermissionConsume
	PermissionModifyTopic
	PermissionDelete
)

// Behaviour holds an endpoint's switches. With neither bit of a pair, the default applies.
type Behaviour uint8

// Endpoint behaviours.
const (
	CutThroughOn     Behaviour = 0x80
	CutThroughOff    Behaviour = 0x40
	NotifySenderOn   Behaviour = 0x20
	NotifySenderOff  Behaviour = 0x10
	DeliveryCountOn  Behaviour = 0x08
	DeliveryCountOff Behaviour = 0x04
)

// Outcome is how a consumer settles a message.
type Outcome uint8

// Outcomes. Decoding passes on any other value too.
const (
	Accepted Outcome = iota
	Failed
	Released
	Rejected
)

// AppAck settles the messages from First to Last, inclusive.
type AppAck struct {
	First, Last uint64
	Outcome     Outcome
}

// ReplayKind says where a replay starts.
type ReplayKind uint8

// Kinds of replay.
const (
	ReplayAll ReplayKind = iota
	ReplayFromTime
	ReplayAfterID
)

// Replay asks for logged messages again.
type Replay struct {
	Kind      ReplayKind
	UnixNanos uint64
	After     [16]byte
}

// RedeliveryDelay is an endpoint's back-off between deliveries of a message.
type RedeliveryDelay struct {
	FirstMillis, LongestMillis uint32
	MultiplierPercent          uint16
}

// AssuredCtrl is a message about guaranteed delivery. Which parameters go with
// which Type is for its users to check, except that a ClientAck is written with
// no more than FlowID to RetransmitRequest. Of an unknown Type, none is decoded.
type AssuredCtrl struct {
	Type AssuredType

	FlowID            Optional[uint32]
	LastMsgIDAcked    Optional[uint64]
	LastMsgIDSent     Optional[uint64]
	LastMsgIDReceived Optional[uint64]
	// Window and TransportWindow mean the same: read them with AnyWindow.
	Window            Optional[uint8]
	TransportWindow   Optional[uint32]
	AppAcks           []AppAck
	RetransmitRequest bool
	FlowName          string
	PublisherID       Optional[uint32]

	QueueName         string
	TopicEndpointName string
	TopicName         string
	Durability        Durability
	AccessType        AccessType
	OthersPermission  Optional[Permission]
	QuotaMB           Optional[uint32]
	MaxMessageSize    Optional[uint32]
	RespectTTL        Optional[bool]
	Behaviour         Behaviour
	MaxRedelivery     Optional[uint8]

	FlowType       FlowType
	Selector       string
	NoLocal        bool
	WantFlowChange bool
	StartReplay    Optional[Replay]
	Linger         bool

	ActiveFlow        Optional[bool]
	GrantedPermission Optional[Permission]
	MaxUnacked        Optional[uint32]
	EndpointID        Optional[uint32]
	MessagesSpooled   Optional[uint32]
	RedeliveryDelay   Optional[RedeliveryDelay]
	PartitionGroupID  Optional[uint16]

	TxnOp        Optional[TxnOp]
	SessionID    Optional[uint32]
	SessionName  string
	SessionState Optional[SessionState]
	TxnID        Optional[TxnID]
	PubNotify    []PubNotify
	PubAcks      []PubAck
	SubAcks      []SubAck
}

// AnyWindow returns the window, in whichever parameter it came.
func (a *AssuredCtrl) AnyWindow() Optional[uint32] {
	if a.TransportWindow.Set {
		return a.TransportWindow
	}
	return Optional[uint32]{uint32(a.Window.Value), a.Window.Set}
}

// AssuredCtrl parameters.
const (
	adLastMsgIDSent     = 0x01
	adLastMsgIDAcked    = 0x02
	adWindow            = 0x03
	adAppAck            = 0x05
	adFlowID            = 0x06
	adQueueName         = 0x07
	adTopicEndpointName = 0x08
	adTopicName         = 0x09
	adFlowName          = 0x0a
	adDurability        = 0x0b
	adAccessType        = 0x0c
	adSelector          = 0x0d
	adTransportWindow   = 0x0e
	adLinger            = 0x0f
	adLastMsgIDReceived = 0x10
	adOthersPermission  = 0x11
	adFlowType          = 0x12
	adQuotaMB           = 0x13
	adMaxMessageSize    = 0x14
	adGrantedPermission = 0x15
	adRespectTTL        = 0x16
	adTxnOp             = 0x17
	adSessionID         = 0x18
	adSessionName       = 0x19
	adTxnID             = 0x1a
	adSessionState      = 0x1b
	adPubNotify         = 0x1c
	adPubAck            = 0x1d
	adSubAck            = 0x1e
	adNoLocal           = 0x1f
	adActiveFlow        = 0x20
	adWantFlowChange    = 0x21
	adBehaviour         = 0x22
	adPublisherID       = 0x23
	adMessagesSpooled   = 0x25
	adMaxRedelivery     = 0x2a
	adEndpointID        = 0x2c
	adMaxUnacked        = 0x31
	adStartReplay       = 0x33
	adRetransmitRequest = 0x35
	adPartitionGroupID  = 0x38
	adRedeliveryDelay   = 0x39

	// adLastKnown ends the listed types. Those not named above are skipped whatever their UH.
	adLastKnown = 0x3a

	assuredVersion = 3
)
