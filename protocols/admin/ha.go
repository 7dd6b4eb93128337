package admin

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"sluice/core/config"
	"sluice/router"
	"sluice/spool"
	"sluice/spool/group"
)

// The routes below /ha are about the node itself, so a standby answers them too.

// Single is the role of a broker that is in no group.
const Single group.Role = "single"

// digestTimeout leaves time to read all of a large spool.
const digestTimeout = 30 * time.Minute

// SetNode makes the server that of a group's node.
func (s *Server) SetNode(n *group.Node) {
	s.checkManager = router.NewManagerCheck()
	s.node.Store(n)
}

var haRoutes = []brokerRoute{
	{monitorAPI, "/ha", "The high-availability group, as this node sees it.", config.LevelReadOnly, nil, group.Status{}, haStatus},
	{monitorAPI, "/ha/digest", "A hash of this node's state and stored messages, all of which it reads.", config.LevelAdmin, nil, group.Digest{}, haDigest},
	haAction("add", "Give a node a seat. It is filled with the group's data whenever it is up.", haAdd),
	haAction("remove", "Take a member's seat away.", haRemove),
	haAction("transfer", "Pass the lead to another member, and wait until it serves.", haTransfer),
	haAction("promote", "Make this node the only member of a new group, with the data that it has.", haPromote),
	haAction("verify", "Compare every member's digest at one index, while traffic goes on.", haVerify),
}

func haAction[Arguments, Result any](name, doc string, perform func(*exchange, Arguments) (Result, error)) brokerRoute {
	return brokerRoute{actionAPI, "/ha/" + name, doc, config.LevelAdmin, *new(Arguments), *new(Result), func(x *exchange) (any, error) {
		var given Arguments
		if x.node == nil {
			return nil, errSingle
		} else if err := readArguments(x.request, &given); err != nil {
			return nil, err
		}
		result, err := perform(x, given)
		if _, worded := errors.AsType[*refusal](err); errors.Is(err, spool.ErrNotLeader) {
			err = x.notServing()
		} else if err != nil && !worded {
			err = notAllowed.with("%v", err)
		}
		return result, err
	}}
}

var errSingle = notAllowed.with("this is a single broker; start it with --ha-peers to make it a group's node")

func haStatus(x *exchange) (any, error) {
	if x.node == nil {
		return group.Status{Role: Single, Summary: "this is a single broker", Members: []group.MemberStatus{}}, nil
	}
	return x.node.Status(), nil
}

func haDigest(x *exchange) (any, error) {
	if x.node == nil {
		return nil, errSingle
	}
	x.allow(digestTimeout)
	return x.node.Digest()
}

type (
	addArguments struct {
		Address  string `json:"address"  doc:"The node's IP address or name, with the port of its links if that is not this node's."`
		Recovery bool   `json:"recovery" doc:"Whether it is a recovery standby, which never votes."`
	}
	memberArguments struct {
		Address string `json:"address" doc:"The member's."`
	}
	transferArguments struct {
		Address string `json:"address" doc:"The next leader's. Absent, it is the member that is furthest along."`
	}
	promoteArguments struct {
		Force bool `json:"force" doc:"Whether to do so even while the group has a leader in reach."`
	}
)

// member parses the address that an action is about, which its audit line then has.
func (x *exchange) member(given string) (string, error) {
	if given == "" {
		return "", missingParameter.with("this needs an address")
	}
	address, err := x.node.ParseAddress(given)
	if err != nil {
		return "", invalidParameter.with("%.400v", err)
	}
	x.subject["member"] = address
	return address, nil
}

func haAdd(x *exchange, given addArguments) (memberArguments, error) {
	address, err := x.member(given.Address)
	if err == nil {
		x.subject["recovery"] = given.Recovery
		err = x.node.Add(x.request.Context(), address, given.Recovery)
	}
	return memberArguments{address}, err
}

func haRemove(x *exchange, given memberArguments) (memberArguments, error) {
	address, err := x.member(given.Address)
	if err == nil {
		err = x.node.Remove(x.request.Context(), address)
	}
	return memberArguments{address}, err
}

func haTransfer(x *exchange, given transferArguments) (to memberArguments, err error) {
	if given.Address != "" {
		if to.Address, err = x.member(given.Address); err != nil {
			return to, err
		}
	}
	if to.Address, err = x.node.Transfer(x.request.Context(), to.Address); err == nil {
		x.subject["member"] = to.Address
	}
	return to, err
}

func haPromote(x *exchange, given promoteArguments) (group.Promotion, error) {
	x.subject["force"] = given.Force
	x.allow(digestTimeout) // it replays the log and writes a checkpoint
	return x.node.Promote(given.Force)
}

type verification struct {
	Verdict string         `json:"verdict" doc:"same; different, if two differ at one index; or else incomplete."`
	Members []group.Digest `json:"members" doc:"What each gave."`
}

func haVerify(x *exchange, _ none) (verification, error) {
	x.allow(digestTimeout)
	members, err := x.node.Verify(x.request.Context())
	return verification{verdict(members), members}, err
}

func verdict(members []group.Digest) string {
	byIndex, complete := map[uint64]string{}, true
	for _, m := range members {
		if other, seen := byIndex[m.Index]; m.Digest == "" {
			complete = false
		} else if byIndex[m.Index] = m.Digest; seen && other != m.Digest {
			return "different"
		}
	}
	if !complete || len(byIndex) > 1 {
		return "incomplete"
	}
	return "same"
}

// notServing says why this node has no broker, and which has.
func (x *exchange) notServing() *refusal {
	if x.node == nil {
		return errNotReady
	}
	status := x.node.Status()
	leader, found := status.LeaderStatus()
	switch {
	case !found:
		return unavailable.with("this node does not serve: %s", status.Summary)
	case leader.Address == status.Address:
		return errNotReady
	}
	refused := unavailable.with("this node is not the leader, which is %s", leader.Host())
	if refused.Leader = managementURL(leader, x.request.TLS != nil); refused.Leader != "" {
		refused.Description = fmt.Sprintf("this node is not the leader, which is at %s", refused.Leader)
	}
	return refused
}

// managementURL never leads from TLS to a plain port.
func managementURL(m group.MemberStatus, secure bool) string {
	scheme, port := "http://", m.Management.Plain
	if secure || port == 0 {
		scheme, port = "https://", m.Management.TLS
	}
	if port == 0 {
		return ""
	}
	return scheme + net.JoinHostPort(m.Host(), strconv.Itoa(int(port)))
}
