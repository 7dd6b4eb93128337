package dial

import (
	"net"
	"net/netip"
	"strings"
	"testing"
)

func prefixes(list string) (all []netip.Prefix) {
	for text := range strings.FieldsSeq(list) {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

// Nothing is dialled here.
func TestTheLongestPrefixDecides(t *testing.T) {
	for _, c := range []struct{ allow, deny, allowed, denied string }{
		{"", "", "127.0.0.1 10.0.0.1 192.0.2.1 ::1", "169.254.1.1 ::ffff:169.254.1.1 64:ff9b::a9fe:101 fe80::1 fe80::1%lo"},
		{"0.0.0.0/0 ::/0", "", "192.0.2.1", "169.254.1.1 fe80::1"},
		{"169.254.0.0/16", "", "169.254.1.1", "fe80::1"},
		{"", "127.0.0.0/8 ::1/128", "10.0.0.1", "127.0.0.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1"},
		{"10.1.0.0/16", "0.0.0.0/0 10.1.2.0/24", "10.1.1.1", "10.2.0.1 10.1.2.3"},
		{"10.0.0.0/8", "10.0.0.0/8", "192.0.2.1", "10.0.0.1"},
	} {
		policy := Policy{Allow: prefixes(c.allow), Deny: prefixes(c.deny)}
		for want, addresses := range map[bool]string{true: c.allowed, false: c.denied} {
			for address := range strings.FieldsSeq(addresses) {
				if err := policy.Check(netip.MustParseAddr(address)); (err == nil) != want {
					t.Errorf("allow %q, deny %q: %s gave %v", c.allow, c.deny, address, err)
				}
			}
		}
	}
}

func TestANameIsJudgedByWhatItResolvesTo(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	_, port, _ := net.SplitHostPort(ln.Addr().String())
	if _, err := (Policy{Deny: prefixes("127.0.0.0/8 ::1/128")}).Dial(t.Context(), "tcp4", "localhost:"+port); err == nil || !strings.Contains(err.Error(), "address policy") {
		t.Errorf("a forbidden address gave %v", err)
	}
	c, err := Policy{}.Dial(t.Context(), "tcp4", "localhost:"+port)
	if err != nil {
		t.Fatal(err)
	}
	_ = c.Close()
}
