package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"sluice/protocols/smf/client"
)

// The examples run against a broker embedded in the test, at brokerURL.

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	c, err := client.Dial(ctx, client.Options{}, brokerURL) // such as "smf://localhost"
	check(err)
	defer c.Close(ctx)

	prices, err := c.Subscribe(ctx, client.SubscribeOptions{}, "prices/>")
	check(err)
	check(c.Publish(ctx, &client.Message{
		Destination: client.Topic("prices/eur"),
		Body:        "1.08",
		Properties:  client.Map{{Key: "volume", Value: 500}},
	}))

	d, err := prices.Receive(ctx)
	check(err)
	volume, _ := d.Properties.Get("volume")
	fmt.Println(d.Destination.Name, d.Body, volume)
	// Output: prices/eur 1.08 500
}

// A queue collects a topic's messages, and keeps each until it is acknowledged.
func ExampleClient_Consume() {
	ctx := context.Background()
	c, err := client.Dial(ctx, client.Options{}, brokerURL)
	check(err)
	defer c.Close(ctx)

	check(c.CreateQueue(ctx, "orders", client.EndpointOptions{}))
	defer func() { check(c.DeleteQueue(ctx, "orders")) }()
	check(c.SubscribeQueue(ctx, "orders", "orders/>"))
	check(c.Publish(ctx, &client.Message{Destination: client.Topic("orders/eu"), Mode: client.Persistent, Body: "one order"}))

	orders, err := c.Consume(ctx, "orders", client.ConsumeOptions{})
	check(err)
	for range 2 {
		d, err := orders.Receive(ctx)
		check(err)
		fmt.Println(d.Body, "- attempt", d.DeliveryCount)
		if d.DeliveryCount == 1 {
			check(d.Fail())
		} else {
			check(d.Ack())
		}
	}
	// Output:
	// one order - attempt 1
	// one order - attempt 2
}

// Many guaranteed messages share one sync, and each has its own outcome.
func ExampleClient_PublishAsync() {
	ctx := context.Background()
	c, err := client.Dial(ctx, client.Options{}, brokerURL)
	check(err)
	defer c.Close(ctx)
	jobs, err := c.Consume(ctx, "", client.ConsumeOptions{Temporary: true})
	check(err)

	var receipts []*client.Receipt
	for _, queue := range []string{jobs.Name(), "no-such-queue", jobs.Name()} {
		receipt, err := c.PublishAsync(ctx, &client.Message{Destination: client.Queue(queue), Mode: client.Persistent})
		check(err)
		receipts = append(receipts, receipt)
	}
	for _, receipt := range receipts {
		if err := receipt.Wait(ctx); errors.Is(err, client.ErrNotFound) {
			fmt.Println("refused")
		} else {
			check(err)
			fmt.Println("on disk")
		}
	}
	// Output:
	// on disk
	// refused
	// on disk
}

func ExampleClient_Request() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	c, err := client.Dial(ctx, client.Options{}, brokerURL)
	check(err)
	defer c.Close(ctx)

	requests, err := c.Subscribe(ctx, client.SubscribeOptions{}, "services/upper")
	check(err)
	go func() {
		for {
			request, err := requests.Receive(ctx)
			if err != nil {
				return
			}
			check(c.Reply(ctx, request, &client.Message{Body: strings.ToUpper(string(request.Bytes()))}))
		}
	}()

	reply, err := c.Request(ctx, &client.Message{Destination: client.Topic("services/upper"), Body: "quiet"})
	check(err)
	fmt.Println(reply.Body)
	// Output: QUIET
}

// Taking a message from one queue and adding one to another happen together or not at all.
func ExampleSession() {
	ctx := context.Background()
	c, err := client.Dial(ctx, client.Options{}, brokerURL)
	check(err)
	defer c.Close(ctx)
	session, err := c.OpenSession(ctx)
	check(err)
	orders, err := session.Consume(ctx, "", client.ConsumeOptions{Temporary: true})
	check(err)
	invoices, err := c.Consume(ctx, "", client.ConsumeOptions{Temporary: true})
	check(err)
	check(c.Publish(ctx, &client.Message{Destination: client.Queue(orders.Name()), Mode: client.Persistent, Body: "order 17"}))

	for {
		order, err := orders.Receive(ctx)
		check(err)
		check(session.Publish(ctx, &client.Message{Destination: client.Queue(invoices.Name()), Body: fmt.Sprint("invoice for ", order.Body)}))
		if err := session.Commit(ctx); !errors.Is(err, client.ErrRolledBack) {
			check(err)
			break
		}
	}

	invoice, err := invoices.Receive(ctx)
	check(err)
	fmt.Println(invoice.Body)
	// Output: invoice for order 17
}
