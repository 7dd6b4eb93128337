package frame

// Feature is a set of things that a broker can do.
type Feature uint32

// Features, in the order of their bits on the wire.
const (
	FeatureJNDI Feature = 1 << iota
	FeatureCompression
	FeatureGuaranteedConsume
	FeatureTemporaryEndpoints
	FeatureGuaranteedPublish
	FeatureBrowse
	FeatureEndpointManagement
	FeatureSelectors
	FeatureEndpointTTL
	FeatureQueueSubscriptions
	FeatureFlowRecover
	FeatureSubscriptionManager
	FeatureEliding
	FeatureTransactedSessions
	FeatureNoLocal
	FeatureFlowChangeUpdates
	FeatureSequencedTopics
	FeatureDiscardBehaviour
	FeatureCutThrough
	FeatureOpenMAMA
	FeatureReplay
	FeatureCompressionWithTLS
	FeatureLongSelectors
	FeatureSharedSubscriptions
	FeatureReplayErrorID
	FeatureFailedOutcomes
	FeatureVariableExtended

	featureCount = iota
)

// ClientCapability is a set of things that a client can do.
type ClientCapability uint8

// Client capabilities, in the order of their bits on the wire.
const (
	ClientAcksUnbind ClientCapability = 1 << iota
	ClientEndpointErrorID
	ClientPartitionedQueues
	ClientDelayedRedelivery

	clientCapabilityCount = iota
)

// Versions is a range of a protocol's versions.
type Versions struct{ Lowest, Highest uint8 }

// RouterCapabilities is what a broker says of itself in two parameters of its
// login response. A field that is zero is not written.
type RouterCapabilities struct {
	Features           Feature
	PortSpeed          uint32
	PortType           uint8
	MaxGuaranteedBytes uint32
	MaxDirectBytes     uint32
	AssuredCtrl        Versions
	XA                 Versions
}

// The entries that follow a bitmap of router capabilities.
const (
	entryPortSpeed = iota
	entryPortType
	entryMaxGuaranteed
	entryMaxDirect
	entryAssuredCtrlVersions
	entryXAVersions
)

// bitmap splits off a count of bits and those bits, of which it keeps 32.
func (d *decoder) bitmap(value []byte) (bits uint32, rest []byte) {
	if len(value) == 0 {
		d.fail("capabilities without a count")
		return 0, nil
	}
	count := int(value[0])
	packed, rest := d.cut(value, 1, uint32(1+(count+7)/8))
	for i := range min(count, 8*len(packed), 32) {
		bits |= uint32(packed[i/8]>>(7-i%8)&1) << i
	}
	return bits, rest
}

func bitmap(bits uint32, count int) []byte {
	b := make([]byte, 1+(count+7)/8)
	b[0] = byte(count)
	for i := range count {
		b[1+i/8] |= byte(bits>>i&1) << (7 - i%8)
	}
	return b
}

func (r *RouterCapabilities) decodeEntries(d *decoder, b []byte) {
	r.Features &= 1<<featureCount - 1
	for len(b) > 0 && d.fault == nil {
		kind := b[0]
		var value []byte
		switch value, b = d.wide(b, 5); kind {
		case entryPortSpeed:
			r.PortSpeed = d.u32(value)
		case entryPortType:
			r.PortType = d.u8(value)
		case entryMaxGuaranteed:
			r.MaxGuaranteedBytes = d.u32(value)
		case entryMaxDirect:
			r.MaxDirectBytes = d.u32(value)
		case entryAssuredCtrlVersions:
			r.AssuredCtrl = versionsOf(d.u16(value))
		case entryXAVersions:
			r.XA = versionsOf(d.u16(value))
		}
	}
}

func versionsOf(n uint16) Versions { return Versions{uint8(n >> 8), uint8(n)} }

func (v Versions) appendTo(dst []byte, kind byte) []byte {
	if v == (Versions{}) {
		return dst
	}
	return appendWide(dst, kind, v.Lowest, v.Highest)
}

func (r *RouterCapabilities) appendTo(dst []byte) []byte {
	if *r == (RouterCapabilities{}) {
		return dst
	}
	b := appendWideU32(bitmap(uint32(r.Features), featureCount), entryPortSpeed, r.PortSpeed)
	if r.PortType != 0 {
		b = appendWide(b, entryPortType, r.PortType)
	}
	b = appendWideU32(b, entryMaxGuaranteed, r.MaxGuaranteedBytes)
	b = appendWideU32(b, entryMaxDirect, r.MaxDirectBytes)
	dst = appendWide(dst, ctrlRouterCapabilities, b...)

	b = r.AssuredCtrl.appendTo(bitmap(0, 0), entryAssuredCtrlVersions)
	return appendWide(dst, ctrlRouterVersions, r.XA.appendTo(b, entryXAVersions)...)
}
