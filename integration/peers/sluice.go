//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The configuration of the VPN "default".
const (
	withQueue   = `{queues: {bench: {subscriptions: [bench/queued]}}}`
	withBacklog = `{maxMsgSpoolUsage: 100000, queues: {bench: {maxMsgSpoolUsage: 100000}, pinned: {}}}`
	withCrowd   = `{maxSubscriptionCount: 2000000}`
	withWebhook = `{queues: [bench], restDeliveryPoints: {bench: {queueBindings: {bench: {postRequestTarget: /}},
  restConsumers: {bench: {remoteHost: "{host}", remotePort: 3000, outgoingConnectionCount: 16}}}}}`
)

var (
	plainSluice   = sluiceSetup(1, "", "")
	queueSluice   = sluiceSetup(1, withQueue, "")
	backlogSluice = sluiceSetup(1, withBacklog, "")
	webhookSluice = sluiceSetup(1, withWebhook, "")
	tlsSluice     = sluiceSetup(1, "", "--tls-cert {certificate} --tls-key {key}")
	crowdedSluice = sluiceSetup(1, withCrowd, "").then(subscribeCrowd)
	sluiceGroup   = sluiceSetup(3, withQueue, "--ha-peers {all}")
)

func sluiceCluster(members int) *setup {
	return sluiceSetup(members, "", "--cluster-peers {all}").then(func(ctx context.Context, l *lab, d *deployment) error {
		return l.awaitLinks(ctx, d, "mqtt")
	})
}

func (s *setup) then(next func(context.Context, *lab, *deployment) error) *setup {
	return &setup{s.product, s.nodes, func(ctx context.Context, l *lab, d *deployment) error {
		if err := s.start(ctx, l, d); err != nil {
			return err
		}
		return next(ctx, l, d)
	}}
}

// sluiceSetup's first node is one that serves: in a group, the leader.
func sluiceSetup(nodes int, vpn, flags string) *setup {
	return &setup{sluice, nodes, func(ctx context.Context, l *lab, d *deployment) error {
		var all []string
		for _, n := range d.nodes {
			all = append(all, n.host)
		}
		for _, n := range d.nodes {
			fill := strings.NewReplacer("{certificate}", l.certificate, "{key}", l.key, "{host}", n.host, "{all}", strings.Join(all, ","))
			n.args = []string{l.sluice, "serve", "--listen", n.host, "--data", n.path("data")}
			for flag := range strings.FieldsSeq(flags) {
				n.args = append(n.args, fill.Replace(flag))
			}
			n.env = []string{"SLUICE_ADMIN_PASSWORD=" + l.secret, "SLUICE_CLUSTER_SECRET=" + l.secret}
			if l.profiles != "" {
				n.env = append(n.env, "SLUICE_PROFILE_ADDRESS="+n.at(profilePort))
			}
			if vpn != "" {
				n.args = append(n.args, "--config", n.path("config.yaml"))
				if err := n.write("config.yaml", "msgVpns:\n default: %s\n", fill.Replace(vpn)); err != nil {
					return err
				}
			}
			if err := n.launch(ctx); err != nil {
				return err
			}
		}
		return l.awaitServing(ctx, d.nodes)
	}}
}

// awaitServing waits until one of Sluice's nodes is ready, and moves it to the front.
func (l *lab) awaitServing(ctx context.Context, nodes []*node) error {
	return nodes[0].await(ctx, func() bool {
		i := slices.IndexFunc(nodes, func(n *node) bool {
			_, err := l.get(ctx, n.at(adminPort), "/readyz")
			return err == nil
		})
		if i > 0 {
			nodes[0], nodes[i] = nodes[i], nodes[0]
		}
		return i >= 0
	})
}

// awaitLinks waits until a message from the first node reaches each other.
func (l *lab) awaitLinks(ctx context.Context, d *deployment, scheme string) error {
	for _, n := range d.nodes[1:] {
		var last error
		if err := n.await(ctx, func() bool {
			_, last = output(ctx, nil, l.sluice, "bench", "--in", scheme+"://"+d.nodes[0].host, "--out", scheme+"://"+n.host,
				"--count", "1", "--settle", "300ms", "--timeout", "1s")
			return last == nil
		}); err != nil {
			return errors.Join(last, err)
		}
	}
	return nil
}

// direct uses no proxy, whatever the environment says.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 10 * time.Minute}

func (l *lab) get(ctx context.Context, address, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth("admin", l.secret)
	response, err := direct.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// counters returns how many objects one of Sluice's nodes has put on the heap so far, and
// how many messages it has sent to other members.
func (l *lab) counters(ctx context.Context, n *node) (figures, error) {
	metrics, err := l.get(ctx, n.at(adminPort), "/metrics")
	names := map[string]metric{"go_memstats_mallocs_total": allocations, "sluice_cluster_direct_sent_total": crossings, "sluice_cluster_forwarded_sent_total": crossings}
	f := figures{}
	for _, sample := range samples.FindAllStringSubmatch(string(metrics), -1) {
		if m, wanted := names[sample[1]]; wanted {
			count, invalid := strconv.ParseFloat(sample[2], 64)
			f[m], err = f[m]+count, errors.Join(err, invalid)
		}
	}
	return f, err
}

var samples = regexp.MustCompile(`(?m)^(\w+)(?:\{.*\})? (\S+)$`)

// profile saves one of Go's profiles of a node, such as "heap", if t is Sluice's and profiles are wanted.
func (t *trial) profile(ctx context.Context, n *node, name, query string) error {
	if t.profiles == "" || t.series.setup.product != sluice {
		return nil
	}
	profile, err := t.get(ctx, n.at(profilePort), "/debug/pprof/"+query)
	if err != nil {
		return fmt.Errorf("no profile; was Sluice built with -tags profile? %w", err)
	}
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(fmt.Sprintln(t.row, t.series.name, name, t.number), ",", "")))
	return os.WriteFile(filepath.Join(t.profiles, strings.Join(words, "-")+".prof"), profile, 0o644)
}
