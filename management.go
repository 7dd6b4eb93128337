package sluice

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"sluice/protocols/admin"
	"sluice/spool/vfs"
)

const adminPasswordFile = "admin-password"

// startManagement opens the management ports, which are not ready until they have a broker.
func (b *Broker) startManagement() error {
	if !b.opts.opens(Management) && !b.opts.opens(ManagementTLS) {
		return nil
	}
	password, passwordFile := b.opts.AdminPassword, ""
	if password == "" {
		var err error
		passwordFile = filepath.Join(b.opts.DataDir, adminPasswordFile)
		if password, err = storedPassword(passwordFile, b.newPassword); err != nil {
			return err
		}
	}
	b.management.Password, b.management.Log = password, b.opts.Log
	b.management.AddGauge(freeDiskGauge(b.opts.DataDir))
	log := b.opts.Log.With().Str("user", admin.Username)
	if passwordFile != "" {
		log = log.Str("passwordFile", passwordFile)
	}
	for _, service := range []Service{Management, ManagementTLS} {
		if err := b.serveShared(service, b.management.Serve, noCertificates, log.Logger()); err != nil {
			return err
		}
	}
	return nil
}

func freeDiskGauge(dataDir string) admin.Gauge {
	folder, err := vfs.Dir(dataDir)
	return admin.Gauge{Name: "disk_free_bytes", Help: "Free space where the data folder is.", Read: func(report func(float64, ...string)) {
		if err != nil { // which the spool reports too, by stopping
			return
		} else if free, err := folder.Free(); err == nil {
			report(float64(free))
		}
	}}
}

// newPassword follows from a group's or a cluster's secret, so that one password opens every node.
func (b *Broker) newPassword() (string, error) {
	var secret string
	switch {
	case b.opts.Group != nil:
		secret = b.opts.Group.Secret
	case b.opts.Cluster != nil:
		secret = b.opts.Cluster.Secret
	default:
		return rand.Text(), nil
	}
	key, err := pbkdf2.Key(sha256.New, secret, []byte("sluice admin password"), 100_000, 15)
	return base32.StdEncoding.EncodeToString(key), err
}

// storedPassword reads the password from its file, or generates one into it if
// the file is missing or empty.
func storedPassword(path string, generate func() (string, error)) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	// An editor may have added a byte-order mark or a line ending.
	if password := strings.Trim(string(content), "\ufeff\r\n\t \x00"); password != "" {
		return password, nil
	}
	password, err := generate()
	if err != nil {
		return "", err
	}
	return password, os.WriteFile(path, []byte(password+"\n"), 0o600)
}
