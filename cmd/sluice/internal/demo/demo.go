// Package demo simulates a small business around a broker, so that the console has
// something to show. Its actors are real clients on the broker's ports, and every
// queue that they fill has a small quota, so it can run for days.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"sluice"
)

// Services are those that the broker must serve.
var Services = []sluice.Service{sluice.SMF, sluice.MQTT, sluice.AMQP, sluice.REST, sluice.Management}

// actor connects under a name, and works until that fails or ctx ends.
type actor func(ctx context.Context, broker *sluice.Broker, name string) error

func cast() map[string]actor {
	actors := map[string]actor{
		"wallboard": wallboard, "storefront": storefront, "order-service-1": orderService, "order-service-2": orderService,
		"payment-gateway": paymentGateway, "archiver": archiver,
	}
	for _, site := range []string{"berlin", "osaka", "austin"} {
		for n := range 3 {
			actors[fmt.Sprintf("sensor-%s-%d", site, n+1)] = sensor(site)
		}
	}
	return actors
}

// Start configures a new broker, whose admin password is in a file, and starts the
// actors. One that is disconnected comes back. stop waits until all have left.
func Start(broker *sluice.Broker, passwordFile string, log zerolog.Logger) (stop func(), _ error) {
	carrier, err := startCarrier()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	stop = func() {
		cancel()
		running.Wait()
		_ = carrier.server.Close()
	}
	if err := configure(ctx, broker, passwordFile, carrier.address); err != nil {
		stop()
		return nil, fmt.Errorf("configuring the demo: %w", err)
	}
	for name, act := range cast() {
		running.Go(func() {
			for {
				err := act(ctx, broker, name)
				if pause(ctx, 3*time.Second) != nil {
					return
				}
				log.Warn().Err(err).Str("client", name).Msg("a simulated client starts again")
			}
		})
	}
	return stop, nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// repeat calls step about perSecond times a second, in waves of a period, until it fails.
func repeat(ctx context.Context, perSecond float64, period time.Duration, step func() error) error {
	for {
		phase := float64(time.Now().UnixNano()%int64(period)) / float64(period)
		rate := perSecond * (1 + 0.4*math.Sin(2*math.Pi*phase))
		if err := pause(ctx, time.Duration((0.5+rand.Float64())/rate*float64(time.Second))); err != nil {
			return err
		}
		if err := step(); err != nil {
			return err
		}
	}
}

type object = map[string]any

const jsonType = "application/json"

func encode(o object) []byte {
	encoded, _ := json.Marshal(o) // it holds only numbers and text
	return encoded
}

func oneIn(n int) bool { return rand.IntN(n) == 0 }
