package admin

import (
	"errors"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
)

// The states of router.ClusterStatus that callers act on.
const (
	// NoCluster is that of a broker that is in none.
	NoCluster      = "none"
	ClusterJoining = "joining"
	ClusterServing = "serving"
	ClusterLeft    = "left"
)

var clusterRoutes = []brokerRoute{
	{monitorAPI, "/cluster", "The cluster, as this member sees it.", config.LevelReadOnly, nil, router.ClusterStatus{}, func(x *exchange) (any, error) {
		if x.broker == nil {
			return nil, x.notServing()
		}
		return x.cluster, nil
	}},
	clusterAction("drain", "Begin to hand this member's messages and sessions to another, after which it leaves.", clusterDrain),
	clusterAction("remove", "Take out a member that is gone for good, with whatever only it held.", clusterRemove),
}

// clusterMeanings explains the status in the OpenAPI documents.
var clusterMeanings = map[reflect.Type]map[string]string{
	reflect.TypeFor[router.ClusterStatus](): {
		"name":         "This member's address.",
		"state":        "joining, serving, draining, closing or left; or none, for a broker in no cluster.",
		"problem":      "Why it cannot join, or cannot read the configuration.",
		"revision":     "How many changes of members and configuration it has.",
		"majority":     "Whether enough members are in reach for a change.",
		"heldMessages": "What it has yet to hand over, while it drains.",
		"warnings":     "The queues that get a copy of a message for each member.",
		"members":      "All of them, with this one's link to each. The counts are since this one began to serve.",
	},
	reflect.TypeFor[router.MemberStatus](): {
		"claims":             "Its subscriptions, sessions and queues with consumers.",
		"outboxMessages":     "Guaranteed messages that wait here for it.",
		"relayedConnections": "MQTT connections that pass between the two.",
		"directLost":         "Direct messages lost, either way, when the link broke.",
		"forwardedSent":      "Guaranteed messages that it has confirmed.",
	},
}

// cluster takes a nil broker too.
func (b *Broker) cluster() router.ClusterStatus {
	if b != nil && b.Router != nil {
		if status, member := b.Router.ClusterStatus(); member {
			if status.State == ClusterLeft { // or they would all seem out of reach
				status.Members = []router.MemberStatus{}
			}
			slices.SortFunc(status.Members, func(a, b router.MemberStatus) int { return strings.Compare(a.Name, b.Name) })
			return status
		}
	}
	return router.ClusterStatus{State: NoCluster, Warnings: []string{}, Members: []router.MemberStatus{}}
}

// clusterAction answers with the status after it.
func clusterAction[Arguments any](name, doc string, perform func(*exchange, Arguments) error) brokerRoute {
	return brokerRoute{actionAPI, "/cluster/" + name, doc, config.LevelAdmin, *new(Arguments), router.ClusterStatus{}, func(x *exchange) (any, error) {
		var given Arguments
		if x.broker == nil {
			return nil, x.notServing()
		} else if err := readArguments(x.request, &given); err != nil {
			return nil, err
		}
		switch err := perform(x, given); {
		case errors.Is(err, router.ErrNoCluster):
			return nil, notAllowed.with("%v; start it with --cluster-peers to make it a member of one", err)
		case errors.Is(err, core.InvalidRequest):
			return nil, notAllowed.with("%s", strings.TrimPrefix(err.Error(), core.InvalidRequest.Error()+": "))
		case err != nil:
			return nil, err
		}
		return x.broker.cluster(), nil
	}}
}

func clusterDrain(x *exchange, _ none) error {
	if x.subject["member"] = x.cluster.Name; x.cluster.State == ClusterLeft {
		return nil
	}
	return x.broker.Router.Drain()
}

type removeArguments struct {
	Name string `json:"name" doc:"The member's, as the status lists it. The port may be left out if no other member has that host."`
}

func clusterRemove(x *exchange, given removeArguments) error {
	if given.Name == "" {
		return missingParameter.with("this needs a name")
	}
	var names []string
	for _, m := range x.cluster.Members {
		names = append(names, m.Name)
	}
	name := MemberNamed(names, given.Name)
	x.subject["member"] = name[:min(len(name), maxAuditedPath)]
	return x.broker.Router.RemoveMember(x.request.Context(), name)
}

// MemberNamed completes a name that lacks its port, if that fits only one member.
func MemberNamed(members []string, name string) string {
	onHost := slices.DeleteFunc(slices.Clone(members), func(member string) bool {
		host, _, _ := net.SplitHostPort(member) // it is an address
		return host != name
	})
	if len(onHost) == 1 {
		return onHost[0]
	}
	return name
}

// noteCluster has an answer name the member that gives it, and the warnings that a change has brought.
func (x *exchange) noteCluster(answer *response) {
	before := x.cluster
	if x.user.name == "" || before.State == NoCluster {
		return
	}
	if answer.Meta.ClusterMember = before.Name; answer.Meta.Error != nil || x.request.Method == http.MethodGet {
		return
	}
	vpns := x.broker.Router.Config().Children(config.VPN)
	for _, warning := range x.broker.cluster().Warnings {
		visible := func(vpn *config.Object) bool { // another user's change may have come at the same time
			return x.user.in(vpn.Name) >= config.LevelReadOnly && strings.Contains(warning, " VPN "+strconv.Quote(vpn.Name))
		}
		if !slices.Contains(before.Warnings, warning) && slices.ContainsFunc(vpns, visible) {
			answer.Meta.Warnings = append(answer.Meta.Warnings, warning)
		}
	}
}

var (
	memberStateMetric     = gauge("cluster_state", "1 for this member's state: joining, serving, draining, closing or left.", "state")
	majorityMetric        = gauge("cluster_majority", "Whether enough members are in reach to change the configuration.")
	membersMetric         = gauge("cluster_members", "Members of the cluster, with this one.")
	membersInReachMetric  = gauge("cluster_members_reachable", "Members that this one has a link to, and itself.")
	clusterWarningsMetric = gauge("cluster_warnings", "Queues whose configuration gives them a copy for each member.")

	linkMetrics = []struct {
		metric
		read func(*router.MemberStatus) float64
	}{
		{gauge("cluster_link_up", "Whether the member is in reach.", "member"), func(m *router.MemberStatus) float64 { return oneIf(m.Reachable) }},
		{gauge("cluster_outbox_messages", "Guaranteed messages that wait here for the member.", "member"), func(m *router.MemberStatus) float64 { return float64(m.OutboxMessages) }},
		{gauge("cluster_outbox_bytes", "The size of those messages.", "member"), func(m *router.MemberStatus) float64 { return float64(m.OutboxBytes) }},
		{counter("cluster_direct_sent", "Direct messages sent to the member.", "member"), func(m *router.MemberStatus) float64 { return float64(m.DirectSent) }},
		{counter("cluster_direct_received", "Direct messages received from the member.", "member"), func(m *router.MemberStatus) float64 { return float64(m.DirectReceived) }},
		{counter("cluster_direct_lost", "Direct messages lost on the link.", "member"), func(m *router.MemberStatus) float64 { return float64(m.DirectLost) }},
		{counter("cluster_forwarded_sent", "Guaranteed messages forwarded to the member.", "member"), func(m *router.MemberStatus) float64 { return float64(m.ForwardedSent) }},
		{counter("cluster_forwarded_received", "Guaranteed messages that the member forwarded here.", "member"), func(m *router.MemberStatus) float64 { return float64(m.ForwardedReceived) }},
	}
)

func measureCluster(out scrape, status router.ClusterStatus) {
	if status.State == NoCluster {
		return
	}
	inReach := 0.0
	for _, m := range status.Members {
		if inReach += oneIf(m.Reachable); m.Self || m.Name == status.Name { // the latter is one whose place this takes
			continue
		}
		for _, link := range linkMetrics {
			out.add(link.metric, link.read(&m), m.Name)
		}
	}
	out.add(memberStateMetric, 1, status.State)
	out.add(majorityMetric, oneIf(status.Majority))
	out.add(membersMetric, float64(len(status.Members)))
	out.add(membersInReachMetric, inReach)
	out.add(clusterWarningsMetric, float64(len(status.Warnings)))
}

// takesClients reports whether a load balancer should send clients to a broker that has this status.
func takesClients(status router.ClusterStatus) bool {
	return status.State == NoCluster || status.State == ClusterServing
}
