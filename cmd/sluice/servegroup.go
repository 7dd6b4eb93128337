package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"sluice"
	"sluice/spool/group"
)

const clusterSecretVariable = "SLUICE_CLUSTER_SECRET"

// groupFlags are serve's flags for high availability.
type groupFlags struct {
	peers     []string
	port      uint16
	advertise string
}

func (g *groupFlags) add(f *pflag.FlagSet) {
	f.Var(listFlag{&g.peers}, "ha-peers", "addresses of the nodes that form a high-availability group, the same on each; needs "+clusterSecretVariable)
	f.Uint16Var(&g.port, "ha-port", uint16(sluice.DefaultGroupPort), "`port` on which the nodes reach each other")
	f.StringVar(&g.advertise, "ha-advertise", "", "this node's `address` among the peers, if that is not --listen")
}

// options returns nil for a single broker.
func (g *groupFlags) options() (*sluice.GroupOptions, error) {
	secret := strings.TrimSpace(os.Getenv(clusterSecretVariable))
	switch {
	case len(g.peers) == 0 && g.advertise != "":
		return nil, errors.New("--ha-advertise needs --ha-peers")
	case len(g.peers) == 0:
		return nil, nil
	case len(secret) < group.MinSecretLength:
		return nil, fmt.Errorf("--ha-peers needs %s, of %d characters or more and the same on each node\nMake one with: openssl rand -hex 16", clusterSecretVariable, group.MinSecretLength)
	}
	return &sluice.GroupOptions{Peers: g.peers, Secret: secret, Port: sluice.Port(g.port), Advertise: g.advertise}, nil
}
