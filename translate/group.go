package translate

import (
	"bytes"

	"sluice/core"
	"sluice/translate/amqptype"
	"sluice/translate/smfbody"
)

// MayHaveGroupID reports, at a small part of Content's cost, whether m may have
// the property JMSXGroupID. If it says no, m has none.
func MayHaveGroupID(m *core.Message) bool {
	if m.Format == core.FormatSMF {
		metadata := smfSections(m).Metadata
		return bytes.Contains(metadata, []byte(smfbody.KeyPartitionKey)) || bytes.Contains(metadata, []byte(propertyGroupID))
	}
	if bytes.Contains(m.Header, []byte(propertyGroupID)) {
		return true
	}
	if m.Format == core.FormatHTTP { // a name may be percent-encoded
		return bytes.IndexByte(m.Header, '%') >= 0
	}
	for r := amqptype.NewReader(m.Header); m.Format == core.FormatAMQP && r.More(); r.Skip() {
		if r.Descriptor().Code == amqptype.Properties {
			var p amqpProperties
			p.read(&r)
			return p.groupID != nil
		}
	}
	return false
}
