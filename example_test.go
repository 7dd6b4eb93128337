package sluice_test

import (
	"context"
	"fmt"
	"log"
	"os"

	paho "github.com/eclipse/paho.mqtt.golang"

	"sluice"
)

// A broker inside a program, with only MQTT, on a free port.
func Example() {
	dir, err := os.MkdirTemp("", "sluice-example-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	broker, err := sluice.Start(sluice.Options{
		DataDir:         dir,
		Ports:           map[sluice.Service]sluice.Port{sluice.MQTT: sluice.AnyPort},
		OnlyListedPorts: true,
	})
	if err != nil {
		log.Fatal(err)
	}

	client := paho.NewClient(paho.NewClientOptions().AddBroker("tcp://" + broker.Address(sluice.MQTT).String()))
	client.Connect().Wait()
	received := make(chan paho.Message, 1)
	client.Subscribe("greetings/#", 1, func(_ paho.Client, m paho.Message) { received <- m }).Wait()
	client.Publish("greetings/world", 1, false, "hello").Wait()
	m := <-received
	fmt.Printf("%s: %s\n", m.Topic(), m.Payload())
	client.Disconnect(1000)

	if err := broker.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: greetings/world: hello
}
