package limits_test

import (
	"cmp"
	"testing"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

// transact commits that many messages of that size to the topic "t".
func transact(t *testing.T, session *client.Session, count, bytes int) string {
	t.Helper()
	ctx, m := patient(t), message{topic: "t", payload: make([]byte, bytes)}.forSMF()
	var err error
	for i := 0; i < count && err == nil; i++ {
		err = session.Publish(ctx, m)
	}
	return told(cmp.Or(session.Commit(ctx), err))
}

func (v *tenant) transacted(t *testing.T) *client.Session {
	t.Helper()
	v.broker.CreateQueue("q", nil, "t")
	session, err := v.smfClient(t).OpenSession(patient(t))
	harness.Check(t, err)
	return session
}

func (v *tenant) expectDepth(t *testing.T, want int) {
	t.Helper()
	if got := v.broker.Depth("q"); got != want {
		t.Errorf("the queue has %d messages, want %d", got, want)
	}
}

func TestTransactionsCountAgainstTheVPNsBuffers(t *testing.T) {
	t.Parallel()
	v := start(t, harness.JSON{"maxBufferUsage": 2}, nil)
	session := v.transacted(t)
	expect(t, "2 MB", transact(t, session, 200, 10_000), "buffers full|maxBufferUsage")
	for range 10 {
		expect(t, "a tenth of it", transact(t, session, 20, 10_000), "")
	}
	v.expectDepth(t, 200)
}
