package semp

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"sluice"
	"sluice/cmd/sluice/internal/driver"
	"sluice/core/config"
)

const passwordVariable = "SLUICE_ADMIN_PASSWORD"

// Options say which broker to ask, as whom, and where the password is.
type Options struct {
	Host          string
	Port, TLSPort uint16
	// HTTPS chooses TLSPort, and so does a CAFile.
	HTTPS  bool
	CAFile string
	User   string
	// The password is the first of these that is set: PasswordFile, SLUICE_ADMIN_PASSWORD
	// and, for the built-in user, the file in the broker's DataDir.
	PasswordFile, DataDir string
}

// AddFlags adds a flag for each option. Three have the names of serve's, so the
// same variables describe a broker to both.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	o.Port, o.TLSPort = uint16(sluice.Management.DefaultPort()), uint16(sluice.ManagementTLS.DefaultPort())
	flags.StringVar(&o.Host, "host", "127.0.0.1", "the broker's `name` or IP address; for an HA group, every node's, with commas")
	flags.Var((*portFlag)(&o.Port), "admin-port", "its management port")
	flags.BoolVar(&o.HTTPS, "https", false, "use TLS, on --admin-tls-port")
	flags.Var((*portFlag)(&o.TLSPort), "admin-tls-port", "its management port for --https")
	flags.StringVar(&o.CAFile, "ca", "", "PEM `file` of the certificates to trust, in place of the system's; implies --https")
	flags.StringVar(&o.User, "admin-user", config.Administrator, "management `username`")
	flags.StringVar(&o.PasswordFile, "admin-password-file", "", "`file` with its password, in place of "+passwordVariable)
	flags.StringVar(&o.DataDir, "data", sluice.DefaultDataDir, "the broker's data `folder`, which has the password of admin")
}

// OptionsIn returns the options in flags to which AddFlags has added.
func OptionsIn(flags *pflag.FlagSet) (o Options) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.AddFlags(own)
	own.VisitAll(func(flag *pflag.Flag) { _ = flag.Value.Set(flags.Lookup(flag.Name).Value.String()) }) // each has taken that value once
	return o
}

// Address returns the host:port of one of the broker's ports.
func (o Options) Address(port uint16) string {
	return net.JoinHostPort(strings.Trim(strings.TrimSpace(o.Host), "[]"), strconv.Itoa(int(port)))
}

// endpoint returns the scheme and port to use, and the flag that sets that port.
func (o Options) endpoint() (scheme string, port uint16, flag string) {
	if o.HTTPS || o.CAFile != "" {
		return "https", o.TLSPort, "--admin-tls-port"
	}
	return "http", o.Port, "--admin-port"
}

func (o Options) trust() (*tls.Config, error) {
	if o.CAFile == "" {
		return nil, nil
	}
	certificates, err := os.ReadFile(o.CAFile)
	if err != nil {
		return nil, driver.Local.Errorf("--ca: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bytes.TrimPrefix(certificates, []byte("\ufeff"))) {
		return nil, driver.Usage.Errorf("--ca: %s holds no certificate in PEM form", o.CAFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// password returns the user's password, and where it came from.
func (o Options) password() (password, from string, err error) {
	if password = os.Getenv(passwordVariable); password != "" && o.PasswordFile == "" {
		return password, passwordVariable, nil
	} else if o.PasswordFile == "" && o.User != config.Administrator {
		return "", "", driver.Usage.Errorf("no password for %q\nSet %s, or name a file with --admin-password-file", o.User, passwordVariable)
	}
	from = cmp.Or(o.PasswordFile, filepath.Join(o.DataDir, "admin-password"))
	content, err := os.ReadFile(from)
	if err != nil {
		return "", "", driver.Local.Errorf("no admin password: %w\nName the folder of a running broker with --data, or set %s", err, passwordVariable)
	}
	// The broker ignores what an editor may have added, too.
	return strings.Trim(string(content), "\ufeff\r\n\t \x00"), from, nil
}

// portFlag takes serve's "off" as 0, since its variable may be set for a port that is not used.
type portFlag uint16

func (f *portFlag) Type() string   { return "port" }
func (f *portFlag) String() string { return strconv.Itoa(int(*f)) }

func (f *portFlag) Set(text string) error {
	text = strings.TrimSpace(text)
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil && !strings.EqualFold(text, "off") {
		return errors.New("want a number from 1 to 65535")
	}
	*f = portFlag(port)
	return nil
}
