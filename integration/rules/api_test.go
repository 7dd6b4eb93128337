package rules_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
	"sluice/translate"
)

var (
	fromAPI = &publisherDriver{name: "api", connect: connectAPI}
	toAPI   = &consumerDriver{name: "api", bind: bindAPI}
)

type silentPeer struct{}

func (silentPeer) Wake()            {}
func (silentPeer) Disconnect(error) {}

func (b *broker) login(username string) *router.Client {
	client, err := b.router.Connect(router.Login{VPN: vpnName, Username: username}, silentPeer{})
	b.check(err)
	return client
}

func apiRefusal(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", refusal(core.ReasonOf(err).Error()), err)
}

func connectAPI(b *broker) publisher {
	client := b.login("")
	b.onStop(client.Close)
	return func(m message) error {
		return apiRefusal(client.PublishAndWait(encodeAPI(b, m)).Err)
	}
}

func encodeAPI(b *broker, m message) *core.Message {
	var fields []translate.HeaderField
	for name, value := range httpHeaders(m) {
		fields = append(fields, translate.HeaderField{Name: name, Value: value})
	}
	out := &core.Message{}
	b.check(translate.FromHTTP(out, fields, []byte(m.body), b.router.Now()))
	if out.Destination = m.to; m.priority != nil {
		out.HasPriority, out.Priority = true, *m.priority
	}
	if m.delay != 0 {
		out.NotBefore = b.router.Now().Plus(uint64(m.delay.Milliseconds()))
	}
	return out
}

func bindAPI(b *broker, to binding) (*consumer, error) {
	client := b.login(to.username)
	f := &apiFlow{consumer: newConsumer(b, to), router: b.router, woken: make(chan struct{}, 1)}
	f.credit.Store(int64(to.window))
	if err := f.open(client, to); err != nil {
		client.Close()
		return nil, apiRefusal(err)
	}
	var pumping sync.WaitGroup
	stopping := make(chan struct{})
	pumping.Go(func() { f.pump(stopping) })
	stop := sync.OnceFunc(func() {
		close(stopping)
		pumping.Wait()
	})
	var closing sync.Once
	f.cut = func() {
		stop()
		closing.Do(client.Close)
	}
	f.unbind = func() {
		stop()
		b.check(client.Unbind(f.source, router.Failed))
	}
	f.goodbye = func() {
		stop()
		closing.Do(func() { b.check(client.Leave()) })
	}
	b.onStop(f.cut)
	return f.consumer, nil
}

// apiFlow does an adapter's work for one source.
type apiFlow struct {
	*consumer
	router *router.Router
	source router.Source
	credit atomic.Int64
	woken  chan struct{}
}

func (f *apiFlow) wake() {
	select {
	case f.woken <- struct{}{}:
	default:
	}
}

func (f *apiFlow) open(client *router.Client, to binding) (err error) {
	opts := router.BindOptions{Wake: f.wake, Selector: to.selector}
	var filter core.Filter
	if to.filter != "" {
		filter, err = core.ParseFilter(core.SMF, to.filter)
	} else if to.temporary {
		f.from = queue("")
		f.from.name, err = client.CreateTemporary(config.Queue, "", nil)
	}
	if to.create && err == nil {
		err = client.CreateEndpoint(f.from.kind, f.from.name, nil)
	}
	switch {
	case err != nil:
	case to.browse:
		f.source, err = client.Browse(f.from.name, opts)
	case to.sharedName != "" && f.from.kind == nil:
		f.source, err = client.BindSharedTopic(to.sharedName, filter, opts)
	case to.sharedName != "":
		f.source, err = client.BindDurable(to.sharedName, filter, true, opts)
	case f.from.kind == config.Queue:
		f.source, err = client.BindQueue(f.from.name, opts)
	case f.from.kind == config.TopicEndpoint:
		f.source, err = client.BindTopicEndpoint(f.from.name, filter, opts)
	default:
		f.source, err = client.BindTopic(filter, opts)
	}
	return err
}

func (f *apiFlow) pump(stopping <-chan struct{}) {
	for {
		taken, err := f.source.Take(int(f.credit.Load()), 1<<20)
		if err != nil {
			f.ended <- apiRefusal(err)
			return
		}
		f.credit.Add(-int64(len(taken)))
		for i := range taken {
			f.arrivals <- f.describe(&taken[i])
		}
		if len(taken) == 0 {
			select {
			case <-f.woken:
			case <-stopping:
				return
			}
		}
	}
}

func (f *apiFlow) describe(in *router.Delivery) delivery {
	m, tag := in.Message.Clone(), in.Tag
	content := translate.Content(m)
	d := delivery{redelivered: in.Redelivered, message: message{
		to: m.Destination, body: string(content.Body), properties: map[string]string{},
		lifetime: time.Duration(m.TimeLeft(f.router.Now(), time.Second)) * time.Second,
	}}
	for _, p := range content.Properties {
		d.properties[p.Name] = fmt.Sprint(p.Value)
	}
	if m.Death != nil {
		d.deadReason, d.deadFrom = m.Death.Reason.Error(), m.Death.Endpoint
	}
	d.settle = func(outcome router.Outcome) {
		f.source.Settle(tag, outcome)
		f.credit.Add(1)
		f.wake()
	}
	return d
}
