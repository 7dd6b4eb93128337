// Package peerlink secures the links between brokers with a secret that they share.
package peerlink

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// MinSecretLength is the shortest secret. Whoever can connect sees the public key
// that follows from it, and may try guesses against that at leisure.
const MinSecretLength = 16

// ErrOtherSecret fails a handshake.
var ErrOtherSecret = errors.New("it has another cluster secret")

// TLS returns the settings for both ends of a link. Every node derives the same key pair
// from the secret and the link's purpose, and trusts only a peer that proves it has that key.
func TLS(secret, purpose, protocol string) (*tls.Config, error) {
	if len(secret) < MinSecretLength {
		return nil, fmt.Errorf("the cluster secret must have at least %d characters", MinSecretLength)
	}
	seed, err := pbkdf2.Key(sha256.New, secret, []byte(purpose), 100_000, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	public, template := key.Public().(ed25519.PublicKey), &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol},
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:   tls.RequireAnyClientCert, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		InsecureSkipVerify: true, // the key is checked, in place of a chain and a name
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrOtherSecret
			}
			return nil
		},
	}, err
}
