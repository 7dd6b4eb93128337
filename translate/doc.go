// Package translate owns what is inside a message in each protocol, and its
// conversion to and from core.Message and core.Content.
//
// A message keeps the encoding it arrived in and leaves by its own protocol as
// it came. For another protocol it is decoded to a core.Content and encoded
// again, once per fan-out. Conversion cannot fail: what a protocol cannot
// carry follows the rules in docs/translation.md. Frames, sessions and
// choosing the destination are left to the adapters.
//
// # Stored layouts
//
// A message's Header and Payload go to disk as they are, so these layouts
// never change. Mode, priority, lifetime and DMQ eligibility are fields of
// core.Message and appear in none of them.
//
// core.FormatMQTT: Header is the MQTT 5 property block of the PUBLISH, without
// its length and without Topic Alias, Subscription Identifier and Message
// Expiry Interval. It is empty for MQTT 3.1.1. Payload is the payload.
//
// core.FormatAMQP: Header is the message-annotations, properties and
// application-properties sections, and Payload is the body sections and the
// footer, each as the publisher encoded it. Any of them may be absent. The
// header and delivery-annotations sections are not kept.
//
// core.FormatHTTP: Header is a run of records, one for each header field that
// describes the content, in the order sent. A record is a tag byte, a name if
// the tag is 7, and a value; names and values are as sent, still
// percent-encoded, each after its length as an unsigned varint. Payload is the
// body. The tags are:
//
//	1 Content-Type           5 Solace-Timestamp
//	2 Content-Encoding       6 Solace-Reply-To-Destination
//	3 Solace-Message-ID      7 Solace-User-Property-<name>
//	4 Solace-Correlation-ID
//
// core.FormatSMF: Header is a run of records, each a tag byte and a value after
// its length as an unsigned varint. Values are those of the frame's parameters,
// and a plain message has none. Payload is the whole body, which includes the
// binary metadata. The tags are:
//
//	1 eliding eligible, with an empty value    3 TraceContext
//	2 UserData                                 4 ContentSummary
package translate
