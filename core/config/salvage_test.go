package config

import (
	"errors"
	"testing"
)

func TestChangesThatNeedALostOneAreLeftOut(t *testing.T) {
	root := Empty()
	record := func(change func(*Edit) error) []byte {
		edit := NewEdit(root)
		if err := change(edit); err != nil {
			t.Fatal(err)
		}
		root = edit.Root()
		return edit.Encode()
	}
	record(func(e *Edit) error { // the lost one
		return errors.Join(e.Create(At(VPN, "v"), nil), e.Create(At(ACLProfile, "v", "strict"), nil), e.Create(At(Queue, "v", "old"), nil))
	})
	later := record(func(e *Edit) error {
		return errors.Join(
			e.Update(At(VPN, "v"), Values{"enabled": true}),
			e.Create(At(ClientUsername, "v", "ann"), Values{UsernameACL.Name: "strict"}),
			e.Create(At(Queue, "v", "old").Child(Queue.Child("subscriptions"), "t"), nil),
			e.Delete(At(Queue, "v", "old")),
			e.Create(At(Queue, "v", "new"), nil),
		)
	})
	got, refusals := Empty().ApplyWhatFits(later)
	vpn := got.Child(VPN, "v")
	if len(refusals) != 2 || vpn == nil {
		t.Fatalf("got %v", refusals)
	}
	if !VPNEnabled.Of(vpn) || vpn.Child(ClientProfile, DefaultName) == nil || vpn.Child(Queue, "new") == nil || vpn.Child(ClientUsername, "ann") != nil {
		t.Errorf("got %s", got.Encode())
	}
}
