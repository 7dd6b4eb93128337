package storage_test

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
	"sluice/spool"
	"sluice/spool/state"
	"sluice/spool/vfs"
)

var keepAs = flag.String("keep-as", "", "keep the data folder that this build writes, under a new `name` in testdata")

// Each kind of state is in a folder twice: in the checkpoint with its bodies in
// a pack, and in the log after the checkpoint.
var eras = []string{"packed", "logged"}

// The folders in testdata were written by released formats, and are never written again.
func TestFolderOfEachFormatOpensWhole(t *testing.T) {
	folders, err := filepath.Glob("testdata/format*")
	if err != nil || len(folders) == 0 {
		t.Fatal("no folders", err)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { checkWhole(t, copyOf(t, folder)) })
	}
}

func TestFolderOfThisBuildOpensWhole(t *testing.T) {
	b := harness.Start(t)
	fill(t, b, eras[0])
	b.Stop()
	b.Start()
	harness.Eventually(t, "the first segment is packed", func() bool {
		return len(filesIn(t, b.DataDir, "*.pack")) == 1 && len(filesIn(t, b.DataDir, "*.log")) == 1
	})
	fill(t, b, eras[1])
	b.Kill()
	if *keepAs != "" {
		harness.Check(t, os.Remove(filepath.Join(b.DataDir, "lock")))
		harness.Check(t, os.CopyFS(filepath.Join("testdata", *keepAs), os.DirFS(b.DataDir)))
	}
	checkWhole(t, b.DataDir)
}

func copyOf(t *testing.T, folder string) string {
	copied := filepath.Join(t.TempDir(), "data")
	harness.Check(t, os.CopyFS(copied, os.DirFS(folder)))
	return copied
}

func filesIn(t *testing.T, folder, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(folder, pattern))
	harness.Check(t, err)
	return paths
}

const heldPacketID = 7

// fill leaves every kind of durable state, under names that start with era.
func fill(t *testing.T, b *harness.Broker, era string) {
	ctx := patient(t)
	b.Configure(http.MethodPut, "/msgVpns/"+era, harness.JSON{"maxMsgSpoolUsage": 12})
	b.Configure(http.MethodPut, harness.DefaultVPN+"/clientUsernames/"+era, harness.JSON{"enabled": true, "password": "secret"})
	for _, queue := range []string{"all", "once", "delayed", "dead"} {
		b.CreateQueue(era+"-"+queue, nil, era+"/"+queue)
	}
	b.CreateQueue(era+"-failing", harness.JSON{"deadMsgQueue": era + "-dead"}, era+"/failing")

	harness.Check(t, fromREST(t, b)(era+"/all", "consumed"))
	take(t, b, era+"-all", 1)
	for _, protocol := range protocols {
		harness.Check(t, protocol.dial(t, b)(era+"/all", "from "+protocol.name))
	}
	smf := dialSMF(t, b)
	session, err := smf.OpenSession(ctx)
	harness.Check(t, err)
	harness.Check(t, session.Publish(ctx, &client.Message{
		Destination: client.Topic(era + "/all"), Mode: client.Persistent, Body: "in a transaction", CorrelationID: "c-1",
	}))
	harness.Check(t, session.Commit(ctx))

	sender := amqpSender(t, b)
	for i, due := range []time.Time{time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC), time.Now().Add(50 * time.Millisecond)} {
		m := amqpMessage(era+"/delayed", []string{"not yet", "due"}[i])
		m.Annotations = amqp.Annotations{"x-opt-delivery-time": due.UnixMilli()}
		harness.Check(t, sender.Send(ctx, m, nil))
	}

	for _, payload := range []string{"rejected", "failed"} {
		harness.Check(t, smf.Publish(ctx, &client.Message{Destination: client.Topic(era + "/failing"), Mode: client.Persistent, Body: payload, DMQEligible: true}))
	}
	consumer, err := smf.Consume(ctx, era+"-failing", client.ConsumeOptions{})
	harness.Check(t, err)
	for _, settle := range []func(*client.Delivery) error{(*client.Delivery).Reject, (*client.Delivery).Fail} {
		d, err := consumer.Receive(ctx)
		harness.Check(t, err)
		harness.Check(t, settle(d))
	}
	harness.Check(t, consumer.Close(ctx))

	harness.Check(t, smf.CreateTopicEndpoint(ctx, era+"-endpoint", client.EndpointOptions{}))
	consumer, err = smf.Consume(ctx, era+"-endpoint", client.ConsumeOptions{Topic: era + "/once"})
	harness.Check(t, err)
	harness.Check(t, consumer.Close(ctx))

	// One exactly-once message stops half-way on both sides, and a second waits behind it.
	receiver, once := harness.DialMQTT(t, b, era+"-receiver"), harness.DialMQTT(t, b, era+"-sender")
	receiver.Subscribe(era+"/once", 2)
	once.Publish(2, heldPacketID, false, era+"/once", "half-way")
	harness.ExpectMQTT[*packets.PubrecPacket](once)
	id := receiver.Receive("half-way").MessageID
	harness.SendMQTT(receiver, packets.Pubrec, func(p *packets.PubrecPacket) { p.MessageID = id })
	harness.ExpectMQTT[*packets.PubrelPacket](receiver)
	harness.Check(t, receiver.Close())
	once.Publish(1, 1, true, era+"/once", "retained")
	harness.ExpectMQTT[*packets.PubackPacket](once)
}

// checkWhole checks for all that fill left, as its clients would find it.
func checkWhole(t *testing.T, folder string) {
	checkFlows(t, copyOf(t, folder))
	b := harness.New(t)
	b.DataDir = folder
	b.Start()
	for _, era := range eras {
		checkQueues(t, b, era)
		checkSessions(t, b, era)
		if quota := b.Monitor("/msgVpns/" + era)["data"].(harness.JSON)["maxMsgSpoolUsage"]; quota != 12.0 {
			t.Errorf("VPN %s has a quota of %v", era, quota)
		}
		if restAs(t, era+":wrong@"+b.REST)(era+"/all", "intruder") == nil {
			t.Errorf("username %s takes any password", era)
		}
		harness.Check(t, restAs(t, era+":secret@"+b.REST)(era+"/all", "new"))
		drain(t, b, era+"-all", "new")
	}
}

func checkQueues(t *testing.T, b *harness.Broker, era string) {
	all := drain(t, b, era+"-all", "from smf", "from mqtt", "from amqp", "from rest", "in a transaction")
	if d := all[4]; d.CorrelationID != "c-1" || d.Destination != client.Topic(era+"/all") {
		t.Errorf("the message came back as %+v", d)
	}
	if d := drain(t, b, era+"-failing", "failed")[0]; d.DeliveryCount != 2 || !d.Redelivered {
		t.Errorf("the failed message came back as %+v", d)
	}
	if d := drain(t, b, era+"-dead", "rejected")[0]; d.DeadFrom != era+"-failing" {
		t.Errorf("the dead message came back as %+v", d)
	}
	if d := take(t, b, era+"-delayed", 1)[0]; string(d.Bytes()) != "due" || b.Depth(era+"-delayed") != 1 {
		t.Errorf("of the delayed messages %q came first, and %d stay", d.Bytes(), b.Depth(era+"-delayed"))
	}
	consumer, err := dialSMF(t, b).Consume(patient(t), era+"-endpoint", client.ConsumeOptions{Topic: era + "/once"})
	harness.Check(t, err)
	for _, want := range []string{"half-way", "retained"} {
		if d, err := consumer.Receive(patient(t)); err != nil || string(d.Bytes()) != want {
			t.Fatalf("the topic endpoint gave %v and %v, want %q", d, err, want)
		}
	}
}

func checkSessions(t *testing.T, b *harness.Broker, era string) {
	receiver, once := harness.DialMQTT(t, b, era+"-receiver"), harness.DialMQTT(t, b, era+"-sender")
	if !receiver.Resumed || !once.Resumed {
		t.Fatal("a session is gone")
	}
	harness.ExpectMQTT[*packets.PubrelPacket](receiver)
	receiver.Receive("retained")
	once.Publish(2, heldPacketID, false, era+"/once", "half-way")
	harness.ExpectMQTT[*packets.PubrecPacket](once)
	drain(t, b, era+"-once", "half-way", "retained")
	once.Publish(1, 1, false, era+"/once", "still subscribed")
	receiver.Receive("still subscribed")

	late := harness.DialMQTT(t, b, era+"-late")
	late.Subscribe(era+"/once", 1)
	if !late.Receive("retained").Retain {
		t.Error("the retained message is not marked so")
	}
}

// checkFlows looks into the spool, as a flow's name is known only to the client that opened it.
func checkFlows(t *testing.T, folder string) {
	dir, err := vfs.Dir(folder)
	harness.Check(t, err)
	store, err := spool.Open(spool.Options{FS: dir})
	harness.Check(t, err)
	var counts []uint64
	store.View(func(s *state.State) {
		for _, series := range s.AllSeries() {
			counts = append(counts, series.Last)
		}
	})
	harness.Check(t, store.Close())
	// In each era: a flow of one message, a session with one transaction, and a flow of two messages.
	if want := []uint64{1, 1, 2, 1, 1, 2}; !slices.Equal(counts, want) {
		t.Errorf("the flows and transacted sessions have counted to %v, want %v", counts, want)
	}
}
