package demo

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/Azure/go-amqp"

	"sluice"
)

// overAMQP connects, and gives work a session and a sender to any address. The name is
// its username too, as the broker does not call an AMQP client by its container id.
func overAMQP(ctx context.Context, broker *sluice.Broker, name string, work func(*amqp.Session, *amqp.Sender) error) error {
	conn, err := amqp.Dial(ctx, "amqp://"+broker.Address(sluice.AMQP).String(), &amqp.ConnOptions{ContainerID: name, SASLType: amqp.SASLTypePlain(name, "unchecked")})
	if err != nil {
		return err
	}
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	sender, err := session.NewSender(ctx, "", nil)
	if err != nil {
		return err
	}
	return work(session, sender)
}

func persistent(topic string, body []byte, properties object) *amqp.Message {
	return &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{body}, ApplicationProperties: properties,
		Properties: &amqp.MessageProperties{To: new("topic://" + topic), ContentType: new(jsonType)},
	}
}

func orderID() string { return fmt.Sprintf("A-%06d", rand.IntN(1_000_000)) }

func storefront(ctx context.Context, broker *sluice.Broker, name string) error {
	return overAMQP(ctx, broker, name, func(_ *amqp.Session, sender *amqp.Sender) error {
		return repeat(ctx, 24, 71*time.Second, func() error {
			region := []string{"eu", "eu", "us"}[rand.IntN(3)]
			order := object{
				"order": orderID(), "total": float64(500+rand.IntN(20_000)) / 100,
				"item": []string{"kettle", "lamp", "teapot", "umbrella"}[rand.IntN(4)], "quantity": 1 + rand.IntN(3),
			}
			return sender.Send(ctx, persistent("orders/"+region+"/created", encode(order), object{"region": region, "express": oneIn(5)}), nil)
		})
	})
}

// orderService turns orders into shipments. It rejects a few, which become dead messages.
func orderService(ctx context.Context, broker *sluice.Broker, name string) error {
	return overAMQP(ctx, broker, name, func(session *amqp.Session, sender *amqp.Sender) error {
		orders, err := session.NewReceiver(ctx, "queue://orders", &amqp.ReceiverOptions{Credit: 4})
		for err == nil {
			var order *amqp.Message
			if order, err = orders.Receive(ctx, nil); err != nil {
				break
			} else if oneIn(80) {
				err = orders.RejectMessage(ctx, order, &amqp.Error{Condition: amqp.ErrCondPreconditionFailed, Description: "out of stock"})
			} else if err = sender.Send(ctx, persistent("shipments/ready", order.GetData(), order.ApplicationProperties), nil); err == nil {
				err = orders.AcceptMessage(ctx, order)
			}
		}
		return err
	})
}

func paymentGateway(ctx context.Context, broker *sluice.Broker, name string) error {
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	url := "http://" + broker.Address(sluice.REST).String() + "/TOPIC/payments/settled"
	return repeat(ctx, 8, 29*time.Second, func() error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(encode(object{"order": orderID(), "method": "card"})))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", jsonType)
		request.Header.Set("Solace-Client-Name", name)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("a payment was refused: %s", response.Status)
		}
		return nil
	})
}

// carrier is the web service to which the webhook posts shipments. It refuses a few.
type carrier struct {
	server  *http.Server
	address netip.AddrPort
}

func startCarrier() (carrier, error) {
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return carrier{}, err
	}
	server := &http.Server{ReadTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if oneIn(200) {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})}
	go server.Serve(ln) //nolint:errcheck // It ends when it is closed.
	return carrier{server, netip.MustParseAddrPort(ln.Addr().String())}, nil
}
