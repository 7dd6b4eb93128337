package protocols

import (
	"crypto"
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"sluice/core/config"
)

// Certificate is the broker's own, from files that may be replaced while it runs.
// Each handshake looks at them first; if they do not parse, the last pair that
// did stays in force.
type Certificate struct {
	files []string
	log   zerolog.Logger
	// signing bounds the handshakes that use a processor at once, so that a storm
	// of them leaves some for connected clients.
	signing chan struct{}

	mu      sync.Mutex
	seen    []os.FileInfo
	current *tls.Certificate
}

// LoadCertificate reads PEM files that together hold a chain and its private key.
func LoadCertificate(log zerolog.Logger, files ...string) (*Certificate, error) {
	c := &Certificate{files: files, log: log, signing: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
	c.seen = c.stat()
	return c, c.load()
}

// stat gives nil for a file that is missing.
func (c *Certificate) stat() (infos []os.FileInfo) {
	for _, name := range c.files {
		info, _ := os.Stat(name)
		infos = append(infos, info)
	}
	return infos
}

func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

func (c *Certificate) load() error {
	var text []byte
	for _, name := range c.files {
		content, err := os.ReadFile(name)
		if err != nil {
			return fmt.Errorf("the TLS certificate: %w", err)
		}
		text = append(text, content...)
	}
	pair, err := config.ParseIdentity(string(text))
	if err != nil {
		return fmt.Errorf("the TLS certificate in %q: %w", c.files, err)
	}
	pair.PrivateKey = pacedSigner{pair.PrivateKey.(crypto.Signer), c.signing} // as every key is that package tls parses
	c.current = &pair
	level := zerolog.InfoLevel
	if time.Now().After(pair.Leaf.NotAfter) {
		level = zerolog.WarnLevel
	}
	c.log.WithLevel(level).Stringer("subject", pair.Leaf.Subject).Time("validUntil", pair.Leaf.NotAfter).Msg("loaded the TLS certificate")
	return nil
}

func (c *Certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := c.stat(); !slices.EqualFunc(c.seen, now, unchanged) {
		c.seen = now
		if err := c.load(); err != nil {
			c.log.Error().Err(err).Msg("the changed files are unusable, so the certificate stays as it was")
		}
	}
	return c.current, nil
}

type pacedSigner struct {
	crypto.Signer
	turns chan struct{}
}

func (s pacedSigner) Sign(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	s.turns <- struct{}{}
	defer func() { <-s.turns }()
	return s.Signer.Sign(random, digest, opts)
}
