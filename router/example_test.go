package router_test

import (
	"errors"
	"fmt"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
	"sluice/spool"
	"sluice/spool/vfs/simfs"
	"sluice/translate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func do(err error) { must(0, err) }

type peer struct{}

func (peer) Wake()            {}
func (peer) Disconnect(error) {}

var polling = router.BindOptions{Wake: func() {}}

// start runs a router with the queues "orders" and "invoices".
func start() (connect func(priority int) *router.Client, stop func()) {
	store := must(spool.Open(spool.Options{FS: simfs.New()}))
	r := must(router.New(router.Options{Spool: store, AllowAnonymous: true, Content: translate.Content}))
	open := config.Values{"ingressEnabled": true, "egressEnabled": true, "permission": "consume"}
	do(r.Configure(func(e *config.Edit) error {
		return errors.Join(
			e.Create(config.At(config.VPN, "shop"), config.Values{"enabled": true, "maxMsgSpoolUsage": 10}),
			e.Update(config.At(config.ClientUsername, "shop", "default"), config.Values{"enabled": true}),
			e.Update(config.At(config.ClientProfile, "shop", "default"), config.Values{
				"allowGuaranteedMsgSendEnabled": true, "allowGuaranteedMsgReceiveEnabled": true, "allowTransactedSessionsEnabled": true,
			}),
			e.Create(config.At(config.Queue, "shop", "orders"), open),
			e.Create(config.At(config.Queue, "shop", "invoices"), open),
		)
	}))
	connect = func(priority int) *router.Client {
		return must(r.Connect(router.Login{VPN: "shop", Priority: priority}, peer{}))
	}
	return connect, func() {
		r.Close()
		do(store.Close())
	}
}

func to(queue, payload string) *core.Message {
	return &core.Message{Destination: core.Queue(queue), Mode: core.Persistent, Payload: []byte(payload)}
}

func payloads(deliveries []router.Delivery, err error) (all []string) {
	for _, d := range must(deliveries, err) {
		all = append(all, string(d.Message.Payload))
	}
	return all
}

// An order is consumed and its invoice sent together, or neither.
func ExampleTransaction() {
	connect, stop := start()
	defer stop()
	c := connect(1)
	do(c.PublishAndWait(to("orders", "order 7")).Err)
	orders, invoices, tx := must(c.BindQueue("orders", polling)), must(c.BindQueue("invoices", polling)), must(c.Begin())

	for _, commit := range []bool{false, true} {
		order := must(orders.Take(1, 1024))[0]
		tx.Settle(orders, order.Tag, router.Accepted)
		do(tx.Publish(to("invoices", "invoice for "+string(order.Message.Payload))))
		if commit {
			do(tx.Commit())
		} else {
			tx.Rollback()
		}
		fmt.Println("redelivered:", order.Redelivered, "committed:", commit, payloads(invoices.Take(1, 1024)))
	}
	// Output:
	// redelivered: false committed: false []
	// redelivered: true committed: true [invoice for order 7]
}

// Two workers share the jobs, and a third of lower priority stands by.
func Example_deliverToOne() {
	connect, stop := start()
	defer stop()
	var workers []router.Source
	for _, priority := range []int{1, 1, 2} {
		workers = append(workers, must(connect(priority).BindDirect(must(core.ParseFilter(core.SMF, "jobs")), polling)))
	}
	for _, job := range []string{"a", "b", "c", "d"} {
		do(connect(1).Publish(&core.Message{Destination: core.Topic("jobs"), DeliverToOne: true, Payload: []byte(job)}))
	}
	for _, w := range workers {
		fmt.Println(payloads(w.Take(10, 1024)))
	}
	// Output:
	// [a c]
	// [b d]
	// []
}

// A window lets two messages be on their way. A standby gets whatever was
// received and not settled, once it is the active consumer.
func ExampleWindow() {
	connect, stop := start()
	defer stop()
	c := connect(1)
	for _, order := range []string{"1", "2", "3"} {
		do(c.PublishAndWait(to("orders", order)).Err)
	}
	active, standby := must(c.BindQueue("orders", polling)), must(c.BindQueue("orders", polling))
	window := router.NewWindow(active, 2)

	sent := must(window.Take(1024))
	first := sent[0].Tag
	fmt.Println(payloads(sent, nil), payloads(window.Take(1024)))
	window.Received(first)
	fmt.Println(payloads(window.Take(1024)), "standby active:", standby.Active())

	do(window.Settle(first, first, router.Accepted))
	active.Close(router.Failed)
	fmt.Println(payloads(standby.Take(10, 1024)), "standby active:", standby.Active())
	// Output:
	// [1 2] []
	// [3] standby active: false
	// [2 3] standby active: true
}
