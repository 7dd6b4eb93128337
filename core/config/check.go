package config

import "fmt"

// What is in this file lets a caller judge and prepare a change before it has an Edit.

// CheckName returns an error unless an operator may give an object of this kind that name.
func (k *Kind) CheckName(name string) error { return k.checkName(name) }

// Check returns an error unless the attribute can take the value, whatever the others are.
func (a *Attribute) Check(given any) error {
	if hash, isHash := given.(Hash); isHash {
		return a.checkHash(hash)
	} else if a.IsPassword() { // which parse would hash
		a = &Attribute{Name: a.Name, Default: "", Max: a.Max}
	}
	_, err := a.parse(given)
	return err
}

// IsPassword reports whether only a hash of the attribute is stored.
func (a *Attribute) IsPassword() bool { return a.same != nil }

// Hash is a password in its stored form. Among Values, it is taken as it is.
type Hash string

// HashOver returns what a password attribute stores for a password: old, if that
// stands for it already. It is slow on purpose.
func (a *Attribute) HashOver(old, password string) (Hash, error) {
	stored, err := a.parseOver(old, password)
	text, _ := stored.(string)
	return Hash(text), err
}

// checkHash allows no greater cost than the broker's own, which every login would pay.
func (a *Attribute) checkHash(hash Hash) error {
	if !a.IsPassword() {
		return errorf(Invalid, "%s is not a password, and so has no hash", a.Name)
	}
	var (
		cost passwordCost
		salt string
		key  []byte
	)
	_, _ = fmt.Sscanf(string(hash), passwordLayout, &cost.passes, &cost.memoryKiB, &salt, &key) // what it fails to read is missing below
	whole := string(hash) == fmt.Sprintf(passwordLayout, cost.passes, cost.memoryKiB, salt, key) && len(key) == 32 && len(salt) <= 64
	if hash != "" && (!whole || cost.passes == 0 || cost.passes > currentPasses || cost.memoryKiB > currentMemoryKiB) {
		return errorf(Invalid, "%s: the hash is not one that Sluice has exported", a.Name)
	}
	return nil
}
