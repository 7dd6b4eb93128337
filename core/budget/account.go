package budget

import (
	"sync"
	"time"
)

const (
	// SmallBytes is up to where an account may use the part of its budget that is
	// closed to larger ones.
	SmallBytes = 32 << 10
	// stepBytes is the unit in which an account draws on its budget, so that
	// small changes touch nothing that other clients share.
	stepBytes = 4 << 10
	// retryInterval is how soon Await calls, if only other accounts can make room.
	retryInterval = 100 * time.Millisecond
)

// Account is what one client holds in one direction. Its methods never block,
// and may be called under any lock. A nil Account allows everything.
type Account struct {
	budget *Budget

	mu   sync.Mutex
	held int64
	// prepaid is the part of held that Spend may claim.
	prepaid int
	// moved is the budget's round in which it last gave something back, or held little.
	moved   uint64
	waiting []func()
	retry   *time.Timer
}

// Open readies a new account.
func (a *Account) Open(b *Budget) { a.budget = b }

// Refusal is the error for a Take that failed.
func (a *Account) Refusal() error { return a.budget.Refusal() }

func inSteps(n int64) int64 { return (n + stepBytes - 1) / stepBytes * stepBytes }

// Take reports whether the account may hold n more bytes, and if so counts them.
// Beyond SmallBytes, it must leave others as much as it held before.
func (a *Account) Take(n int) bool { return a.take(int64(n), false) }

// TakeSpare is Take for memory that the caller can do without. It succeeds only
// while the budget is mostly free.
func (a *Account) TakeSpare(n int) bool { return a.take(int64(n), true) }

func (a *Account) take(n int64, spare bool) bool {
	if a == nil {
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	l, margin := forLarge, a.held
	if spare {
		l, margin = forSpare, 0
	} else if a.held+n <= SmallBytes {
		l, margin = forSmall, 0
	}
	if more := inSteps(a.held+n) - inSteps(a.held); more > 0 && !a.budget.take(more, margin, l) {
		return false
	}
	a.count(n)
	return true
}

// TakeOversized is Take for what cannot be refused for good, such as a stored
// message. However large that is, it goes when the budget is mostly free.
func (a *Account) TakeOversized(n int) bool {
	if a == nil {
		return true
	}
	asked := min(n, int(max(a.budget.at(relieved), SmallBytes)))
	if !a.Take(asked) {
		return false
	}
	a.Add(n - asked)
	return true
}

// Grow returns b with room for n more bytes, if the account allows that, and
// otherwise b as it is. It grows by half, but not past most. The account is
// charged for the capacity, which the caller gives back.
func (a *Account) Grow(b []byte, n, most int) (_ []byte, fits bool) {
	if len(b)+n <= cap(b) {
		return b, true
	}
	size := max(len(b)+n, min(cap(b)+cap(b)/2, most))
	if !a.Take(size - cap(b)) {
		return b, false
	}
	return append(make([]byte, 0, size), b...), true
}

// Add counts n bytes that are held whether or not there is room. n may be negative.
func (a *Account) Add(n int) {
	if a == nil || n == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.add(int64(n))
}

// Prepay sets n of the bytes that the caller has taken aside for whoever is about to
// copy them, and cannot be refused. They are no longer the caller's to give back.
func (a *Account) Prepay(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prepaid += n
}

// Spend is Add, but first claims what was prepaid.
func (a *Account) Spend(n int) { a.Add(n - a.Reclaim(n)) }

// Reclaim makes up to n prepaid bytes the caller's, and says how many.
func (a *Account) Reclaim(n int) int {
	if a == nil {
		return 0
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	n = min(n, a.prepaid)
	a.prepaid -= n
	return n
}

// CouldHold reports whether a Take of n would succeed once the budget is mostly free.
func (a *Account) CouldHold(n int) bool { return int64(n) <= max(a.budget.at(relieved), SmallBytes) }

// Overdrawn reports whether Add has taken the budget past what Take allows a large account.
func (a *Account) Overdrawn() bool { return a != nil && a.budget.Used() > a.budget.at(forLarge) }

// Give returns bytes that have gone on their way.
func (a *Account) Give(n int) {
	if a == nil || n == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.add(-int64(n))
	if a.moved = a.budget.round.Load(); len(a.waiting) > 0 {
		a.retry.Reset(0)
	}
}

func (a *Account) add(n int64) {
	if more := inSteps(a.held+n) - inSteps(a.held); more != 0 {
		a.budget.add(more)
	}
	a.count(n)
}

func (a *Account) count(n int64) {
	if a.held <= SmallBytes {
		a.moved = a.budget.round.Load()
	}
	a.held += n
}

// Await has wake called once, on another goroutine, when a Take that failed is
// worth another try.
func (a *Account) Await(wake func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting = append(a.waiting, wake); a.retry == nil {
		a.retry = time.AfterFunc(retryInterval, a.wake)
	} else if len(a.waiting) == 1 {
		a.retry.Reset(retryInterval)
	}
}

func (a *Account) wake() {
	a.mu.Lock()
	waiting := a.waiting
	a.waiting = nil
	a.mu.Unlock()
	for _, wake := range waiting {
		wake()
	}
}

// Stalled returns what the account holds, if that is more than SmallBytes and it
// has given nothing back since its budget was crowded. It is for just after Relieve.
func (a *Account) Stalled() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.held <= SmallBytes || a.moved+1 >= a.budget.round.Load()&^1 {
		return 0
	}
	return a.held
}
