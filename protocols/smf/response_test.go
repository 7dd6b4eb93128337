package smf

import (
	"testing"

	"sluice/core"
	"sluice/protocols/smf/frame"
)

func TestADetailDoesNotRepeatItsResponse(t *testing.T) {
	for err, want := range map[error]string{
		core.PublishDenied.With("not to t"): "not to t",
		core.DiskFull.With("1 MiB is free"): core.DiskFull.Error() + ": 1 MiB is free",
	} {
		if got := publishing.envelope(frame.Optional[uint32]{}, err).Detail; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
