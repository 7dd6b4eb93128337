package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

const maxPEMLength = 32 << 10

// pemBytes readies files that were joined as they had been saved: package pem
// passes over a block that follows a byte-order mark, or shares a line with the last.
func pemBytes(text string) []byte {
	return []byte(strings.NewReplacer("\ufeff", "", "-----BEGIN ", "\n-----BEGIN ").Replace(text))
}

// ParseIdentity reads a certificate chain and its private key. An error quotes neither.
func ParseIdentity(text string) (tls.Certificate, error) {
	if strings.Contains(text, "BEGIN ENCRYPTED") || strings.Contains(text, "Proc-Type: 4,ENCRYPTED") {
		return tls.Certificate{}, errors.New("the private key is encrypted; `openssl pkey -in FILE` prints it decrypted")
	}
	identity, err := tls.X509KeyPair(pemBytes(text), pemBytes(text))
	if err != nil {
		return identity, fmt.Errorf("must hold a certificate and its private key, as PEM: %w", err)
	}
	return identity, nil
}

// ParseAuthorities reads certificates, and refuses anything else in PEM: a private
// key must not end up in an attribute that can be read.
func ParseAuthorities(text string) (certificates []*x509.Certificate, err error) {
	for block, rest := pem.Decode(pemBytes(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return nil, fmt.Errorf("must hold only certificates, and has a block of type %.40q", block.Type)
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", len(certificates)+1, err)
		}
		certificates = append(certificates, certificate)
	}
	if text != "" && len(certificates) != max(1, strings.Count(text, "-----BEGIN ")) {
		return nil, errors.New("must be whole PEM certificates, line breaks included")
	}
	return certificates, nil
}

func checkIdentity(text string) (err error) {
	if text != "" {
		_, err = ParseIdentity(text)
	}
	return err
}

func checkAuthorities(text string) error {
	_, err := ParseAuthorities(text)
	return err
}
