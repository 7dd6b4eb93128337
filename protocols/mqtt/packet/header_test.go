package packet

import (
	"errors"
	"testing"
)

func TestEveryPublishHeaderOfUpToThreeBytes(t *testing.T) {
	for flags := range byte(16) {
		allowed := flags&flagsQoS != flagsQoS && flags&(flagsQoS|flagDup) != flagDup
		for n := range 1 << 16 {
			low, high := byte(n), byte(n>>8)
			want := Header{PUBLISH, flags, 2, int(low)}
			if low >= 0x80 {
				want.Size, want.Remaining = 3, int(low)-0x80+int(high)*128
			}
			got, err := ParseHeader([]byte{0x30 | flags, low, high}, V5)
			var right bool
			switch {
			case !allowed, want.Size == 3 && high == 0:
				right = err != nil && !errors.Is(err, ErrIncomplete)
			case want.Size == 3 && high >= 0x80:
				right = errors.Is(err, ErrIncomplete)
			default:
				right = err == nil && got == want
			}
			if !right {
				t.Fatalf("flags %#x and length %#x %#x gave %+v, %v", flags, low, high, got, err)
			}
		}
	}
}
