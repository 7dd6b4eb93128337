package cli_test

import (
	"strings"
	"testing"

	"sluice/integration/harness"
)

func TestOnlyWhatWasWrittenLeavesTheQueue(t *testing.T) {
	b := start(t)
	forEach(t, consumers, func(t *testing.T, scheme string) {
		// A message that was counted as a failed delivery twice would be dead.
		b.CreateQueue(scheme, harness.JSON{"maxRedeliveryCount": 1})
		lines := numberedLines(200)
		feed(t, strings.NewReader(lines), b.over(scheme, "pub", "-q", scheme)).ends(0)
		sub := b.over(scheme, "sub", "-q", scheme, "--raw")

		var taken string
		for range 2 {
			taken += run(t, append(sub, "-n", "70")).ends(0)
			r, w := pipe(t)
			harness.Check(t, r.Close())
			closed := prepare(t, sub)
			closed.cmd.Stdout = w
			closed.start().ends(1, "broken pipe", "not acknowledged")
		}
		equal(t, "depth", b.Depth(scheme), 60)

		last := run(t, sub)
		harness.Eventually(t, "all are written", func() bool { return taken+last.stdout.String() == lines })
		last.interrupt().ends(0)
		equal(t, "depth at the end", b.Depth(scheme), 0)
	})
}

func TestInterruptEndsASubscriberWhoseOutputIsFull(t *testing.T) {
	b := start(t)
	forEach(t, subscribers, func(t *testing.T, scheme string) {
		r, w := pipe(t)
		sub := prepare(t, b.over(scheme, "sub", scheme, "--guaranteed"))
		sub.cmd.Stdout = w
		sub.start().subscribed()
		feed(t, strings.NewReader(strings.Repeat("x", 1<<18)+"\nnext"), b.over(scheme, "pub", scheme)).ends(0)
		_, err := r.Read(make([]byte, 1))
		harness.Check(t, err)
		sub.interrupt().ends(0)
	})
}

func TestSelectingAndBrowsing(t *testing.T) {
	b := start(t)
	forEach(t, consumers, func(t *testing.T, scheme string) {
		b.CreateQueue(scheme, nil, scheme)
		watcher := run(t, b.over(scheme, "sub", scheme, "--raw", "--selector", "total > 5", "-n", "1")).subscribed()
		run(t, b.over(scheme, "pub", scheme, "small", "-p", "total:int32=1")).ends(0)
		run(t, b.over(scheme, "pub", scheme, "large", "-p", "total:double=9.5")).ends(0)
		equal(t, "selected from the topic", watcher.ends(0), "large\n")

		sub := b.over(scheme, "sub", "-q", scheme, "--raw")
		equal(t, "browsed", run(t, append(sub, "--browse", "--timeout", "0", "-n", "2")).ends(0), "small\nlarge\n")
		equal(t, "selected from the queue", run(t, append(sub, "--selector", "total > 5", "-n", "1")).ends(0), "large\n")
		equal(t, "a browse that finds nothing", run(t, append(sub, "--browse", "--selector", "total > 5")).ends(0), "")
		equal(t, "depth", b.Depth(scheme), 1)
	})
}
