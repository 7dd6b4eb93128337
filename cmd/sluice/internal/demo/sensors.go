package demo

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"sluice"
	"sluice/protocols/smf/client"
)

func dialMQTT(ctx context.Context, broker *sluice.Broker, name string) (*paho.Client, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", broker.Address(sluice.MQTT).String())
	if err != nil {
		return nil, err
	}
	c := paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(socket)})
	_, err = c.Connect(ctx, &paho.Connect{ClientID: name, CleanStart: true}) // which closes the socket if it fails
	return c, err
}

func hangUp(c *paho.Client) { _ = c.Disconnect(&paho.Disconnect{}) }

// sensor reports over MQTT. Now and then it misspells its topic, which then matches nothing.
func sensor(site string) actor {
	return func(ctx context.Context, broker *sluice.Broker, name string) error {
		c, err := dialMQTT(ctx, broker, name)
		if err != nil {
			return err
		}
		defer hangUp(c)
		return repeat(ctx, float64(2*len(site)), 47*time.Second, func() error {
			topic := "sensors/" + site + "/climate"
			if site == "osaka" && oneIn(150) {
				topic = "sensor/" + site + "/climate"
			}
			_, err := c.Publish(ctx, &paho.Publish{
				Topic: topic, Properties: &paho.PublishProperties{ContentType: jsonType},
				Payload: encode(object{"sensor": name, "celsius": float64(190+rand.IntN(50)) / 10, "humidity": 40 + rand.IntN(20)}),
			})
			return err
		})
	}
}

// wallboard follows one site directly, with no queue.
func wallboard(ctx context.Context, broker *sluice.Broker, name string) error {
	c, err := dialMQTT(ctx, broker, name)
	if err != nil {
		return err
	}
	defer hangUp(c)
	if _, err := c.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "sensors/berlin/#"}}}); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-c.Done():
		return errors.New("disconnected")
	}
}

// archiver takes the readings over SMF, with a rest now and then in which their queue grows.
func archiver(ctx context.Context, broker *sluice.Broker, name string) error {
	c, err := client.Dial(ctx, client.Options{Name: name}, "smf://"+broker.Address(sluice.SMF).String())
	if err != nil {
		return err
	}
	defer c.Close(ctx)
	readings, err := c.Consume(ctx, "telemetry", client.ConsumeOptions{})
	for taken := 1; err == nil; taken++ {
		var d *client.Delivery
		if d, err = readings.Receive(ctx); err == nil {
			err = d.Ack()
		}
		if err == nil && taken%3000 == 0 {
			err = pause(ctx, 6*time.Second)
		} else if err == nil {
			err = pause(ctx, 3*time.Millisecond)
		}
	}
	return err
}
