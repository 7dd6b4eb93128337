package frame

import "encoding/binary"

// Append appends a frame, of the pass-through protocol if it commits or rolls
// back a transaction, or answers that.
func (a *AssuredCtrl) Append(dst []byte, e Envelope) []byte {
	protocol := ProtocolAssuredCtrl
	if a.Type == TransactionCtrl && a.TxnOp.Set && a.TxnOp.Value.ends() {
		protocol = ProtocolPassThrough
	}
	start := len(dst)
	dst = putLength(e.begin(dst, protocol), start, headerLengthAt)
	body := len(dst)
	dst = append(dst, assuredVersion, byte(a.Type), 0, 0, 0, 0)
	dst = appendU32(dst, adFlowID, a.FlowID)
	if a.Type == ClientAck {
		dst = a.appendProgress(dst)
	} else {
		// Any order is valid. This one is that of the frames in testdata.
		dst = a.appendTransaction(dst)
		dst = a.appendEndpointName(dst)
		dst = a.appendProgress(dst)
		dst = a.appendFlow(dst)
		dst = a.appendEndpoint(dst)
	}
	return putLength(putLength(dst, body, 2), start, totalLengthAt)
}

// appendProgress appends all that a ClientAck can hold, after the flow's id.
func (a *AssuredCtrl) appendProgress(dst []byte) []byte {
	dst = appendU64(dst, adLastMsgIDAcked, a.LastMsgIDAcked)
	dst = appendU64(dst, adLastMsgIDSent, a.LastMsgIDSent)
	dst = appendU64(dst, adLastMsgIDReceived, a.LastMsgIDReceived)
	dst = appendU8(dst, adWindow, a.Window)
	dst = appendU32(dst, adTransportWindow, a.TransportWindow)
	for _, ack := range a.AppAcks {
		dst = append(dst, adAppAck, 18+bit(ack.Outcome != Accepted, 1))
		dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, ack.First), ack.Last)
		if ack.Outcome != Accepted {
			dst = append(dst, byte(ack.Outcome))
		}
	}
	return appendFlag(dst, adRetransmitRequest, a.RetransmitRequest)
}

func (a *AssuredCtrl) appendTransaction(dst []byte) []byte {
	dst = appendU8(dst, adTxnOp, a.TxnOp)
	dst = appendU32(dst, adSessionID, a.SessionID)
	dst = appendText(dst, adSessionName, a.SessionName)
	dst = appendU8(dst, adSessionState, a.SessionState)
	dst = appendU64(dst, adTxnID, Optional[uint64]{uint64(a.TxnID.Value.A)<<32 | uint64(a.TxnID.Value.B), a.TxnID.Set})
	dst = appendRecords(dst, adPubNotify, a.PubNotify)
	dst = appendRecords(dst, adPubAck, a.PubAcks)
	return appendRecords(dst, adSubAck, a.SubAcks)
}

func (a *AssuredCtrl) appendEndpointName(dst []byte) []byte {
	dst = appendText(dst, adQueueName, a.QueueName)
	dst = appendText(dst, adTopicEndpointName, a.TopicEndpointName)
	dst = appendText(dst, adTopicName, a.TopicName)
	return appendEnum(dst, adDurability, a.Durability)
}

func (a *AssuredCtrl) appendFlow(dst []byte) []byte {
	dst = appendText(dst, adFlowName, a.FlowName)
	dst = appendU32(dst, adPublisherID, a.PublisherID)
	dst = appendEnum(dst, adFlowType, a.FlowType)
	dst = appendText(dst, adSelector, a.Selector)
	dst = appendFlag(dst, adNoLocal, a.NoLocal)
	dst = appendBool(dst, adWantFlowChange, Optional[bool]{true, a.WantFlowChange})
	if a.StartReplay.Set {
		dst = a.StartReplay.Value.appendTo(dst)
	}
	return appendFlag(dst, adLinger, a.Linger)
}

func (a *AssuredCtrl) appendEndpoint(dst []byte) []byte {
	dst = appendEnum(dst, adAccessType, a.AccessType)
	dst = appendBool(dst, adActiveFlow, a.ActiveFlow)
	dst = appendU8(dst, adGrantedPermission, a.GrantedPermission)
	dst = appendU8(dst, adOthersPermission, a.OthersPermission)
	dst = appendU32(dst, adQuotaMB, a.QuotaMB)
	dst = appendU32(dst, adMaxMessageSize, a.MaxMessageSize)
	dst = appendBool(dst, adRespectTTL, a.RespectTTL)
	dst = appendEnum(dst, adBehaviour, a.Behaviour)
	dst = appendU8(dst, adMaxRedelivery, a.MaxRedelivery)
	dst = appendU32(dst, adMaxUnacked, a.MaxUnacked)
	dst = appendU32(dst, adEndpointID, a.EndpointID)
	dst = appendU32(dst, adMessagesSpooled, a.MessagesSpooled)
	if delay := a.RedeliveryDelay.Value; a.RedeliveryDelay.Set {
		dst = binary.BigEndian.AppendUint32(appendHead(dst, adRedeliveryDelay, 10), delay.FirstMillis)
		dst = binary.BigEndian.AppendUint32(dst, delay.LongestMillis)
		dst = binary.BigEndian.AppendUint16(dst, delay.MultiplierPercent)
	}
	if a.PartitionGroupID.Set {
		dst = binary.BigEndian.AppendUint16(appendHead(dst, adPartitionGroupID, 2), a.PartitionGroupID.Value)
	}
	return dst
}

func (r *Replay) appendTo(dst []byte) []byte {
	value := []byte{byte(r.Kind)}
	switch r.Kind {
	case ReplayFromTime:
		value = binary.BigEndian.AppendUint64(value, r.UnixNanos)
	case ReplayAfterID:
		value = append(value, r.After[:]...)
	}
	return appendBytes(dst, adStartReplay, value)
}
