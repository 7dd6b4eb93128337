package amqp

import (
	"errors"
	"slices"
	"testing"
	"time"

	"sluice/protocols/amqp/frame"
)

func TestCommitIsAnsweredOnlyOnceSyncedAndNeverAfterAFailedSync(t *testing.T) {
	for want, result := range map[string]error{"Disposition": nil, "Close:amqp:internal-error": errors.New("the disk has failed")} {
		play(t, slices.Concat(opening("q", 0, frame.Unsettled), transacting()), func(s *scene) {
			release := s.holdDisk()
			s.write(frames(commit()))
			s.expect(time.Second, "")
			release(result)
			s.expect(time.Second, want)
		})
	}
}
