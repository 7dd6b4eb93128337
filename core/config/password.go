package config

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"

	"golang.org/x/crypto/argon2"
)

// A stored password names its method and cost, so that both can change.
const passwordLayout = "argon2id %d %d %s %x"

type passwordCost struct{ passes, memoryKiB uint32 }

const currentPasses, currentMemoryKiB = 2, 19 << 10

func (k *Kind) password(doc string) Setting[string] {
	return define[string](k, Attribute{Name: "password", Default: "", Max: 128, WriteOnly: true, Doc: doc, store: hashPassword, same: PasswordMatches})
}

// hashPassword returns the stored form of a password. No password stays empty.
func hashPassword(password string) (string, error) {
	if password == "" {
		return "", nil
	}
	return derivePassword(password, rand.Text(), passwordCost{currentPasses, currentMemoryKiB}), nil
}

func derivePassword(password, salt string, cost passwordCost) string {
	key := argon2.IDKey([]byte(password), []byte(salt), cost.passes, cost.memoryKiB, 1, 32)
	return fmt.Sprintf(passwordLayout, cost.passes, cost.memoryKiB, salt, key)
}

// PasswordMatches reports whether stored, the value of a password attribute, is that
// of password. It is slow on purpose, and takes some 20 MB meanwhile.
func PasswordMatches(stored, password string) bool {
	var (
		cost passwordCost
		salt string
		key  []byte
	)
	if _, err := fmt.Sscanf(stored, passwordLayout, &cost.passes, &cost.memoryKiB, &salt, &key); err != nil || cost.passes == 0 {
		return false
	}
	return subtle.ConstantTimeCompare([]byte(derivePassword(password, salt, cost)), []byte(stored)) == 1
}
