package semp

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"sluice"
)

const passwordVariable = "SLUICE_ADMIN_PASSWORD"

// Options say which broker to ask, and where its password is.
type Options struct {
	Host string
	Port uint16
	// DataDir is the broker's data folder. Its password file is read unless
	// SLUICE_ADMIN_PASSWORD is set.
	DataDir string
}

// AddFlags adds a flag for each option. Two have the names of serve's, so the
// same variables describe a broker to both.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	o.Port = uint16(sluice.Management.DefaultPort())
	flags.StringVar(&o.Host, "host", "127.0.0.1", "the broker's `name` or IP address")
	flags.Var((*portFlag)(&o.Port), "admin-port", "its management port")
	flags.StringVar(&o.DataDir, "data", sluice.DefaultDataDir, "its data `folder`, for the admin password")
}

// Address returns the host:port of one of the broker's ports.
func (o Options) Address(port uint16) string {
	return net.JoinHostPort(strings.Trim(strings.TrimSpace(o.Host), "[]"), strconv.Itoa(int(port)))
}

// password returns the admin password, and where it came from.
func (o Options) password() (password, from string, err error) {
	if password = os.Getenv(passwordVariable); password != "" {
		return password, passwordVariable, nil
	}
	from = filepath.Join(o.DataDir, "admin-password")
	content, err := os.ReadFile(from)
	if err != nil {
		return "", "", fmt.Errorf("no admin password: %w\nName the folder of a running broker with --data, or set %s", err, passwordVariable)
	}
	// The broker ignores what an editor may have added, too.
	return strings.Trim(string(content), "\ufeff\r\n\t \x00"), from, nil
}

type portFlag uint16

func (f *portFlag) Type() string   { return "port" }
func (f *portFlag) String() string { return strconv.Itoa(int(*f)) }

func (f *portFlag) Set(text string) error {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return errors.New("want a number from 1 to 65535")
	}
	*f = portFlag(port)
	return nil
}
