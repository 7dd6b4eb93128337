package state

import (
	"slices"
	"testing"

	"sluice/core"
	"sluice/spool/internal/diskfile"
)

// mixedBatch has a body with every field set, so that mayBeBody cannot fall behind codeMessage.
func mixedBatch() []byte {
	var batch Batch
	plain := Publish{VPN: 1, Targets: []Target{{Endpoint: 2}}, Message: core.Message{Spooled: 1, Payload: []byte("first")}}
	batch.Add(&plain)
	batch.Add(&Remove{Position: Position{2, 1}})
	batch.Add(&Transaction{Publishes: []Publish{plain, {VPN: 1, Message: core.Message{
		ExactlyOnce: true, Retain: true, DMQEligible: true, HasPriority: true, Publisher: 300, Mode: core.Persistent, Priority: 255,
		ClassOfService: 2, Spooled: core.MaxMillis, Deadline: core.MaxMillis, Destination: core.Queue("q"), Header: []byte("h"), Payload: []byte("last"),
	}}}})
	return batch.Bytes()
}

func TestDamageOutsideBodiesIsNeverTakenForDamageWithinThem(t *testing.T) {
	batch := mixedBatch()
	bodies, checksum, within := FindBodies(0, batch), diskfile.Checksum(0, batch), 0
	if len(bodies) != 3 {
		t.Fatalf("found %v", bodies)
	}
	for at := range uint64(len(batch)) {
		inBody := slices.ContainsFunc(bodies, func(b Body) bool { return b.Address <= at && at < b.End() })
		for bit := range 8 {
			damaged := slices.Clone(batch)
			if damaged[at] ^= 1 << bit; !OnlyBodiesDiffer(damaged, checksum) {
				continue
			} else if within++; !inBody {
				t.Fatalf("bit %d of byte %d is in no body", bit, at)
			}
		}
	}
	if within < 8*len("firstfirstlast") {
		t.Errorf("only %d bits were placed within bodies", within)
	}
}

func FuzzScanFindsOnlyIntactBodies(f *testing.F) {
	f.Add(mixedBatch())
	f.Fuzz(func(t *testing.T, data []byte) {
		OnlyBodiesDiffer(data, 0)
		for _, body := range FindBodies(0, data) {
			if err := DecodeBody(&core.Message{}, body, data[body.Address:body.End()]); err != nil {
				t.Fatal(err)
			}
		}
	})
}
