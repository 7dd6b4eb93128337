package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"sluice"
	"sluice/internal/peerlink"
)

const clusterSecretVariable = "SLUICE_CLUSTER_SECRET"

type peerFlags struct {
	peers     []string
	port      uint16
	advertise string
}

// groupFlags are serve's flags for high availability.
type groupFlags struct{ peerFlags }

func (g *groupFlags) add(f *pflag.FlagSet) {
	f.Var(listFlag{&g.peers}, "ha-peers", "addresses of the nodes that form a high-availability group, the same on each; needs "+clusterSecretVariable)
	f.Uint16Var(&g.port, "ha-port", uint16(sluice.DefaultGroupPort), "`port` on which the nodes reach each other")
	f.StringVar(&g.advertise, "ha-advertise", "", "this node's `address` among the peers, if that is not --listen")
}

// options returns nil for a single broker.
func (g *groupFlags) options() (*sluice.GroupOptions, error) {
	secret, err := g.secret("ha")
	if secret == "" {
		return nil, err
	}
	return &sluice.GroupOptions{Peers: g.peers, Secret: secret, Port: sluice.Port(g.port), Advertise: g.advertise}, nil
}

// secret is empty if there are no peers. prefix is that of the flags' names.
func (p *peerFlags) secret(prefix string) (string, error) {
	secret := strings.TrimSpace(os.Getenv(clusterSecretVariable))
	switch {
	case len(p.peers) == 0 && p.advertise != "":
		return "", fmt.Errorf("--%s-advertise needs --%[1]s-peers", prefix)
	case len(p.peers) == 0:
		return "", nil
	case len(secret) < peerlink.MinSecretLength:
		return "", fmt.Errorf("--%s-peers needs %s, of %d characters or more and the same on each node\nMake one with: openssl rand -hex 16", prefix, clusterSecretVariable, peerlink.MinSecretLength)
	}
	return secret, nil
}

// clusterFlags are serve's flags for a cluster.
type clusterFlags struct{ peerFlags }

func (c *clusterFlags) add(f *pflag.FlagSet) {
	f.Var(listFlag{&c.peers}, "cluster-peers", "addresses of the brokers that form a cluster, or of some that are in it; needs "+clusterSecretVariable)
	f.Uint16Var(&c.port, "cluster-port", uint16(sluice.DefaultClusterPort), "`port` on which the cluster's brokers reach each other")
	f.StringVar(&c.advertise, "cluster-advertise", "", "this broker's `address` in the cluster, if that is not --listen")
}

// options returns nil for a broker in no cluster.
func (c *clusterFlags) options() (*sluice.ClusterOptions, error) {
	secret, err := c.secret("cluster")
	if secret == "" {
		return nil, err
	}
	return &sluice.ClusterOptions{Peers: c.peers, Secret: secret, Port: sluice.Port(c.port), Advertise: c.advertise}, nil
}
