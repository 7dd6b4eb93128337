package group

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sluice/core/config"
	"sluice/spool"
	"sluice/spool/internal/diskfile"
	"sluice/spool/state"
	"sluice/spool/vfs/simfs"
)

func (cl *cluster) says(address, text string) {
	cl.t.Helper()
	cl.eventually(address+" says "+text, func() bool { return strings.Contains(cl.node(address).Status().Summary, text) })
}

func (cl *cluster) hasProblem(address, text string) {
	cl.t.Helper()
	cl.eventually(address+" has the problem "+text, func() bool {
		return slices.ContainsFunc(cl.node(cl.leader(a, b, c)).Status().Members, func(m MemberStatus) bool {
			return m.Address == address && strings.Contains(m.Problem, text)
		})
	})
}

func singleBroker(t *testing.T, messages int) *simfs.FS {
	disk := simfs.New()
	s, err := spool.Open(spool.Options{FS: disk, SegmentBytes: testSegmentBytes})
	check(t, err)
	check(t, s.Commit(setUp(t)).Reason.Err())
	for n := 1; n <= messages; n++ {
		check(t, s.Commit(publication(n)).Reason.Err())
	}
	check(t, s.Close())
	return disk
}

func TestAGroupIsFoundedOnlyWhenAllAreUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := newCluster(t, a, b, c)
		cl.start(a, simfs.New())
		cl.start(b, simfs.New())
		cl.staysLeaderless(a, b)
		cl.says(a, "waiting for c:1")
		cl.start(c, singleBroker(t, 50))
		cl.expect(1, 50, a, b, c)

		_, err := spool.Open(spool.Options{FS: cl.stop(c)})
		if !errors.Is(err, spool.ErrInGroup) {
			t.Errorf("opening a member's folder alone: %v", err)
		}
	})
}

func TestTwoBrokersDataIsNotMerged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := newCluster(t, a, b, c)
		cl.start(a, simfs.New())
		cl.start(b, singleBroker(t, 1))
		cl.start(c, singleBroker(t, 2))
		cl.staysLeaderless(a, b, c)
		cl.says(a, "b:1 and c:1 each have a single broker's data")
		s, err := spool.Open(spool.Options{FS: cl.stop(b)})
		check(t, err)
		check(t, s.Close())
	})
}

func TestEmptyNodesDoNotOutvoteTheOneWithTheData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := formed(t)
		cl.publish(1, 20)
		cl.settle(a, b, c)
		cl.crash(a)
		cl.crash(b)
		cl.start(a, simfs.New())
		cl.start(b, simfs.New())
		time.Sleep(5 * time.Second)
		cl.staysLeaderless(a, b, c)
		_, err := cl.node(c).Promote(false)
		check(t, err)
		check(t, cl.node(c).Add(t.Context(), a, false))
		cl.expect(1, 20, a, c)
	})
}

func files(t *testing.T, disk *simfs.FS, suffix string) []string {
	names, err := disk.List()
	check(t, err)
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

// replayedFrom returns the log address in a disk's checkpoint. A start reads nothing before it.
func replayedFrom(t *testing.T, disk *simfs.FS) (address uint64) {
	r, err := diskfile.Open(disk, "checkpoint", "CP")
	check(t, err)
	check(t, errors.Join(r.Numbers(new(uint64), new(uint64), &address), r.File.Close()))
	return address
}

// The damaged node and one that lags are a majority, and must not elect a leader.
func TestADamagedMemberDoesNotVoteUntilItIsRebuilt(t *testing.T) {
	flip := func(suffix string, offset int64) func(*testing.T, *simfs.FS) {
		return func(t *testing.T, disk *simfs.FS) {
			names := files(t, disk, suffix)
			f, err := disk.Open(names[len(names)-1])
			check(t, err)
			_, err = f.WriteAt([]byte("damage"), offset)
			check(t, err)
		}
	}
	remove := func(suffix string) func(*testing.T, *simfs.FS) {
		return func(t *testing.T, disk *simfs.FS) {
			names := files(t, disk, suffix)
			check(t, disk.Remove(names[len(names)-1]))
		}
	}
	flipReplayed := func(t *testing.T, disk *simfs.FS) {
		names := files(t, disk, ".log")
		base, err := strconv.ParseInt(strings.TrimSuffix(names[len(names)-1], ".log"), 16, 64)
		check(t, err)
		flip(".log", 50+max(0, int64(replayedFrom(t, disk))-base))(t, disk)
	}
	for name, damage := range map[string]func(*testing.T, *simfs.FS){
		"checkpoint changed": flip("checkpoint", 60), "log changed": flipReplayed, "identity changed": flip("member", 22),
		"last segment gone": remove(".log"), "checkpoint gone": remove("checkpoint"), "vote gone": remove("vote"), "identity gone": remove("member"),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cl := formed(t)
				leader := cl.leader()
				lagging, damaged := cl.others(leader)[0], cl.others(leader)[1]
				behind := cl.crash(lagging)
				cl.publish(1, 25)
				time.Sleep(2 * time.Second)
				for n := cl.node(damaged); replayedFrom(t, n.disk) == n.report().Address; time.Sleep(2 * time.Second) {
					cl.commit(&state.Remove{})
				}
				disk, whole := cl.crash(damaged), cl.crash(leader)
				damage(t, disk)
				if n := cl.start(damaged, disk); len(n.aside) == 0 {
					t.Fatal("the damage was not noticed")
				}
				cl.start(lagging, behind)
				cl.staysLeaderless(lagging, damaged)
				cl.start(leader, whole)
				cl.expect(1, 25, a, b, c)
			})
		})
	}
}

func TestTheLeaderNoticesAMemberThatWentBackInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := formed(t)
		standby := cl.others(cl.leader())[0]
		old := cl.node(standby).disk.PowerLoss(cl.rng, 1)
		cl.publish(1, 5)
		cl.settle(a, b, c)
		cl.crash(standby)
		n := cl.start(standby, old)
		id := n.report().ID
		cl.expect(1, 5, a, b, c)
		if n.report().ID == id {
			t.Error("it has kept its identity, and with it its vote")
		}
	})
}

func TestChangingMembers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl, ctx := formed(t), t.Context()
		cl.publish(1, 30)
		first := cl.leader()
		leader, down, up := cl.node(first), cl.others(first)[0], cl.others(first)[1]
		refused(t, cl.node(up).Add(ctx, d, false), "not the leader")
		refused(t, leader.Add(ctx, up, false), "already a member")
		refused(t, leader.Remove(ctx, d), "not a member")
		refused(t, leader.Remove(ctx, first), "transfer the lead first")

		stale := cl.crash(down)
		time.Sleep(time.Second)
		refused(t, leader.Remove(ctx, up), "no majority")
		_, err := leader.Transfer(ctx, down)
		refused(t, err, "cannot lead")

		// A seat that is not yet filled takes no part in the majority.
		check(t, leader.Add(ctx, d, false))
		cl.publish(31, 31)
		cl.start(d, simfs.New())
		cl.expect(1, 31, first, up, d)
		check(t, leader.Remove(ctx, down))

		// The removed node does not know that, and disturbs nobody.
		term := leader.report().Term
		cl.start(down, stale)
		cl.says(down, "removed")
		cl.staysLeaderless(down)
		if got := leader.report(); got.Term != term || !got.Serving {
			t.Errorf("the leader now reports %+v", got)
		}

		if to, err := leader.Transfer(ctx, d); to != d || err != nil || cl.leader() != d {
			t.Fatalf("transfer: got %q, %v", to, err)
		}
		check(t, cl.node(d).Add(ctx, down, false))
		cl.publish(32, 32)
		cl.expect(1, 32, a, b, c, d)
	})
}

func TestAPeerNeedsTheSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := formed(t)
		_, err := cl.tryStart(d, simfs.New(), "short")
		refused(t, err, "at least 16 characters")
		stranger, err := cl.tryStart(d, simfs.New(), "some other long secret")
		check(t, err)
		check(t, cl.node(cl.leader()).Add(t.Context(), d, false))
		cl.hasProblem(d, "another cluster secret")
		if time.Sleep(5 * time.Second); stranger.report().Group != 0 {
			t.Error("it has heard from the group")
		}
	})
}

func TestAFolderStaysAtItsAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := formed(t)
		_, err := cl.tryStart(d, cl.stop(c), testSecret)
		refused(t, err, "belongs to the member at c:1")
	})
}

func TestPromotingTheRecoveryStandby(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := formed(t)
		standby := cl.start(d, simfs.New())
		cl.says(d, "waiting to be added")
		_, err := standby.Promote(false)
		refused(t, err, "no copy")
		leader := cl.node(cl.leader())
		check(t, leader.Add(t.Context(), d, true))

		var edit *config.Edit
		leader.Spool().View(func(s *state.State) { edit = config.NewEdit(s.Config) })
		edit.Origin = config.Temporary
		check(t, edit.Create(config.At(config.Queue, "v", "#P2P/QTMP/x"), nil))
		cl.commit(&state.Configure{Changes: edit.Encode()})
		cl.publish(1, 10)
		cl.expect(1, 10, a, b, c, d)
		if got := standby.Status().Role; got != Recovery {
			t.Fatalf("its role is %s", got)
		}
		_, err = standby.Promote(false)
		refused(t, err, "still has a leader")

		// It hears of three messages that it is not sent, and then of nothing.
		for _, address := range cl.seeds {
			cl.block(address, d, true)
		}
		cl.publish(11, 13)
		time.Sleep(time.Second)
		cl.isolate(d, true)
		lost := time.Now()
		cl.staysLeaderless(d)
		result, err := standby.Promote(false)
		check(t, err)
		if result.BehindEntries != 3 || result.BehindBytes < 3*400 || lost.Sub(result.LastContact).Abs() > time.Second {
			t.Errorf("got %+v", result)
		}
		cl.publish(11, 11, d)
		cl.expect(1, 11, d)
		standby.Spool().View(func(s *state.State) {
			if queues := s.Config.Child(config.VPN, "v").Children(config.Queue); len(queues) != 1 || len(s.Endpoints()) != 1 {
				t.Errorf("%d queues are left", len(queues))
			}
		})

		// Neither group takes the other's nodes, until one is emptied.
		cl.isolate(d, false)
		cl.hasProblem(d, "another group's data")
		old := cl.others(cl.leader(a, b, c))[0]
		check(t, standby.Add(t.Context(), old, false))
		time.Sleep(5 * time.Second)
		cl.expect(1, 13, a, b, c)
		cl.expect(1, 11, d)
		for _, address := range cl.seeds {
			cl.stop(address)
		}
		cl.start(old, simfs.New())
		cl.expect(1, 11, d, old)
	})
}

func TestParseAddress(t *testing.T) {
	for given, want := range map[string]string{
		"10.0.0.1": "10.0.0.1:8300", " Node-1.Example\r": "node-1.example:8300", "10.0.0.1:09": "10.0.0.1:9",
		"fd00::0001": "[fd00::1]:8300", "[fd00::1]": "[fd00::1]:8300", "[::ffff:10.0.0.1]:7": "10.0.0.1:7",
		"": "", "0.0.0.0": "", "a:0": "", "a:70000": "", "http://a": "", "a b": "", "a\r\nb": "",
	} {
		if got, err := ParseAddress(given, DefaultPort); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v, want %q", given, got, err, want)
		}
	}
}
