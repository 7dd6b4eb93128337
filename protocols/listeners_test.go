package protocols

import (
	"net/netip"
	"sync"
	"testing"
)

func TestAPortIsFreeOnceEitherOfTwoClosesReturns(t *testing.T) {
	var beside sync.WaitGroup
	defer beside.Wait()
	// No other test binds this address, so the port cannot be taken in between.
	address := netip.MustParseAddrPort("127.0.77.1:0")
	for range 3000 {
		ln, port, err := Listen("test", address)
		if err != nil {
			t.Fatal(err)
		}
		address = netip.AddrPortFrom(address.Addr(), port)
		closing := make(chan struct{})
		beside.Go(func() { _, _ = ln.Accept() })
		beside.Go(func() {
			close(closing)
			_ = ln.Close()
		})
		<-closing
		_ = ln.Close()
	}
}
