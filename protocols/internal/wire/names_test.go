package wire

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestNamesOutliveTheirInputAndShareAllocations(t *testing.T) {
	var names Names
	var got, want []string
	input := make([]byte, 0, 400)
	for n := range 300 {
		want = append(want, strings.Repeat(strconv.Itoa(n%10), n))
		got = append(got, names.Of(append(input, want[n]...)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if allocations := testing.AllocsPerRun(10, func() {
		for range 80 {
			got[0] = names.Of(input[:30])
		}
	}); allocations > 11 {
		t.Errorf("%v allocations for 80 names", allocations)
	}
}
