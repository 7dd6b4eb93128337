//go:build linux

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// hosts is how many addresses a lab has.
const hosts = 64

// lab is what all rows share: a temporary folder, loopback addresses, and a certificate for those.
type lab struct {
	options
	peers            []string
	dir              string
	certificate, key string
	// secret is the password of Sluice's admin, and whatever else joins nodes.
	secret      string
	network     [2]byte
	addresses   int
	descriptors int
}

func newLab(o options, peers []string) (l *lab, err error) {
	l = &lab{options: o, peers: peers, secret: rand.Text()}
	_, _ = rand.Read(l.network[:])
	l.network[0] |= 128 // Clear of the addresses that people choose.
	if l.installed, err = filepath.Abs(o.installed); err != nil {
		return nil, err
	}
	if o.profiles != "" {
		if err := os.MkdirAll(o.profiles, 0o755); err != nil {
			return nil, err
		}
	}
	// Go raises its own limit, but that of a child only once it has been set like this.
	var limit syscall.Rlimit
	if err := errors.Join(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit), syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)); err != nil {
		return nil, err
	}
	l.descriptors = int(limit.Cur)
	if l.dir, err = os.MkdirTemp("", "sluice-peers-"); err != nil {
		return nil, err
	}
	return l, l.certify()
}

func (l *lab) address(n int) net.IP {
	return net.IP{127, l.network[0], l.network[1], byte(1 + n%hosts)}
}

func (l *lab) scaled(n int) int { return max(int(float64(n)*l.scale), 1) }

// certify makes a certificate that is its own authority.
func (l *lab) certify() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0)}
	template.Subject.CommonName = "bench"
	for n := range hosts {
		template.IPAddresses = append(template.IPAddresses, l.address(n))
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	l.certificate, l.key = filepath.Join(l.dir, "certificate.pem"), filepath.Join(l.dir, "key.pem")
	return errors.Join(err,
		os.WriteFile(l.certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600),
		os.WriteFile(l.key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
}

// needDisk returns an error unless the lab's disk has that much to spare, and a margin.
func (l *lab) needDisk(bytes int) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(l.dir, &disk); err != nil {
		return err
	}
	if free, need := int(disk.Bavail)*int(disk.Bsize), bytes+bytes/4+1<<30; free < need {
		return fmt.Errorf("it needs %d GiB of disk, and %d are free; TMPDIR chooses the disk", need>>30+1, free>>30)
	}
	return nil
}

// procField returns the value of a "name: value" line in a file of /proc, or "".
func procField(file, name string) string {
	text, _ := os.ReadFile(file)
	if match := regexp.MustCompile(name + `\s*:\s*(.+)`).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

// procBytes is procField for a number of kB.
func procBytes(file, name string) (kib float64) {
	_, _ = fmt.Sscan(procField(file, name), &kib)
	return kib * 1024
}

func hardware() string {
	return strings.Join(strings.Fields(fmt.Sprintf("%s/%s, %d CPUs %s, %.0f GiB of memory", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(),
		procField("/proc/cpuinfo", "model name"), procBytes("/proc/meminfo", "MemTotal")/(1<<30))), " ")
}
