package budget

import (
	"errors"
	"testing"

	"sluice/core"
)

const mib = 1 << 20

func account(b *Budget) *Account {
	a := &Account{}
	a.Open(b)
	return a
}

// fill takes pieces until one is refused, and returns their sum.
func fill(a *Account, piece int) (held int) {
	for a.Take(piece) {
		held += piece
	}
	return held
}

func capped(bytes int64, crowded func()) *Budget {
	b := NewPool(1 << 40).NewBudget(crowded)
	b.SetLimit(bytes)
	return b
}

func TestOneVPNLeavesRoomForAnother(t *testing.T) {
	pool := NewPool(256 * mib)
	greedy, other := pool.NewBudget(nil), pool.NewBudget(nil)
	for range 10_000 {
		fill(account(greedy), 4096)
	}
	if got := greedy.Used(); got != 84*mib {
		t.Errorf("the first has %d bytes", got)
	}
	if !account(other).Take(7 * mib) {
		t.Errorf("the other has no room, of %d bytes", other.Size())
	}
}

func TestOneClientLeavesRoomForAnother(t *testing.T) {
	b := capped(64*mib, nil)
	if got := fill(account(b), mib); got != 24*mib {
		t.Errorf("the first has %d bytes", got)
	}
	for range 100 {
		fill(account(b), 64<<10)
	}
	last := account(b)
	if last.Take(mib) || last.TakeSpare(1) || !last.Take(SmallBytes) {
		t.Errorf("with %d bytes used, there should be room for the small alone", b.Used())
	}
	if err := last.Refusal(); !errors.Is(err, core.MemoryFull) {
		t.Errorf("got %v", err)
	}
}

func TestAllThatIsGivenBackIsFree(t *testing.T) {
	b := capped(mib, nil)
	a := account(b)
	held := fill(a, 999)
	a.Add(5 * mib)
	grown, _ := a.Grow(nil, 10, 100)
	if a.Give(held + 5*mib + cap(grown)); b.Used() != 0 || b.pool.used.Load() != 0 {
		t.Errorf("%d bytes are still used", b.Used())
	}
}

func TestPrepaidBytesAreCountedOnce(t *testing.T) {
	b := capped(64*mib, nil)
	a := account(b)
	a.Take(4 * mib)
	a.Prepay(2 * mib)
	if a.Spend(mib); b.Used() != 4*mib {
		t.Errorf("%d bytes are used", b.Used())
	}
	if unspent := a.Reclaim(2 * mib); unspent != mib {
		t.Errorf("%d bytes were unspent", unspent)
	}
}

func TestWhatIsLargerThanTheBudgetGoesAlone(t *testing.T) {
	b := capped(mib, nil)
	first, second := account(b), account(b)
	if !first.TakeOversized(5*mib) || second.TakeOversized(5*mib) {
		t.Fatal("exactly one should go")
	}
	woken := make(chan struct{})
	second.Await(func() { close(woken) })
	first.Give(5 * mib)
	if <-woken; !second.TakeOversized(5 * mib) {
		t.Error("the second should go now")
	}
}

func TestOnlyThoseWhoGaveNothingBackAreStalled(t *testing.T) {
	calls := 0
	b := capped(64*mib, func() { calls++ })
	stalled, slow, small, late := account(b), account(b), account(b), account(b)
	small.Take(100)
	if fill(stalled, mib); calls != 0 {
		t.Error("one slow client does not make a crowd")
	}
	fill(slow, mib)
	for range 5 {
		fill(account(b), mib)
	}
	slow.Give(1)
	late.Add(mib)
	if excess := b.Relieve(); calls != 1 || excess != b.Used()-32*mib {
		t.Errorf("%d calls, and %d bytes to free", calls, excess)
	}
	if got := [...]int64{stalled.Stalled(), slow.Stalled(), small.Stalled(), late.Stalled()}; got != [...]int64{24 * mib, 0, 0, 0} {
		t.Errorf("got %v", got)
	}
}

func BenchmarkTakeAndGive(b *testing.B) {
	a := account(capped(mib, nil))
	b.ReportAllocs()
	for b.Loop() {
		a.Take(100)
		a.Give(100)
	}
}
