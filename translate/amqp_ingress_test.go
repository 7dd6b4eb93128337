package translate_test

import (
	"math"
	"testing"
	"time"

	amqp "github.com/Azure/go-amqp"

	"sluice/core"
	"sluice/translate"
)

func TestAMQPAnnotationsSetTheDeliveryTime(t *testing.T) {
	const at, delay, arrival = "x-opt-delivery-time", "x-opt-delivery-delay", 1000
	for _, c := range []struct {
		annotations amqp.Annotations
		want        core.Millis
	}{
		{amqp.Annotations{at: int64(5000)}, 5000},
		{amqp.Annotations{at: uint64(5000)}, 5000},
		{amqp.Annotations{at: time.UnixMilli(5000)}, 5000},
		{amqp.Annotations{at: 4999.5}, 5000},
		{amqp.Annotations{at: int64(5000), delay: int64(1)}, 5000},
		{amqp.Annotations{at: int64(arrival)}, 0},
		{amqp.Annotations{at: uint64(math.MaxUint64)}, core.MaxMillis},
		{amqp.Annotations{delay: int64(math.MaxInt64)}, core.MaxMillis},
		{amqp.Annotations{delay: int8(7)}, 1007},
		{amqp.Annotations{delay: uint8(7)}, 1007},
		{amqp.Annotations{delay: int16(7)}, 1007},
		{amqp.Annotations{delay: uint16(7)}, 1007},
		{amqp.Annotations{delay: int32(7)}, 1007},
		{amqp.Annotations{delay: uint32(7)}, 1007},
		{amqp.Annotations{delay: float32(7)}, 1007},
		{amqp.Annotations{delay: int64(-7)}, 0},
		{amqp.Annotations{delay: math.NaN()}, 0},
		{amqp.Annotations{delay: "7"}, 0},
	} {
		sections, err := (&amqp.Message{Annotations: c.annotations, Value: "m"}).MarshalBinary()
		check(t, err)
		var m core.Message
		if _, err := translate.FromAMQP(&m, sections, false, arrival); err != nil || m.NotBefore != c.want {
			t.Errorf("%#v: got %d, %v; want %d", c.annotations, m.NotBefore, err, c.want)
		}
	}
}
