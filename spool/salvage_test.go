package spool

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
	"sluice/spool/vfs"
	"sluice/spool/vfs/simfs"
)

var (
	salvageRounds = flag.Int("damages", 16, "in how many places the repair test damages each file")
	crashStride   = flag.Int("crash-stride", 23, "which share of the power losses is checked for damage")
)

// holdings are a spool's messages, by "vpn/endpoint" or "vpn/retained".
type holdings map[string][]int

func holdingsOf(t *testing.T, disk vfs.FS) holdings {
	t.Helper()
	s, err := Open(Options{FS: disk})
	check(t, err)
	defer func() { check(t, s.Close()) }()
	bodies := map[string][]state.Body{}
	s.View(func(st *state.State) {
		for _, ep := range st.Endpoints() {
			for e := range ep.From(0) {
				bodies[ep.VPN.Name+"/"+ep.Name] = append(bodies[ep.VPN.Name+"/"+ep.Name], e.Body())
			}
		}
		if v := st.VPNNamed("v"); v != nil && v.Retained("t") != nil {
			bodies["v/retained"] = []state.Body{v.Retained("t").Body}
		}
	})
	all := holdings{}
	for name, list := range bodies {
		all[name], err = numbers(s, list)
		check(t, err)
	}
	return all
}

func (h holdings) strays() (all []int) {
	for name, list := range h {
		if strings.HasSuffix(name, "/salvaged") {
			all = append(all, list...)
		}
	}
	return all
}

func (h holdings) equal(other holdings) bool { return maps.EqualFunc(h, other, slices.Equal[[]int]) }

func clone(disk *simfs.FS) *simfs.FS { return disk.PowerLoss(rand.New(rand.NewPCG(0, 0)), 1) }

// repaired checks what holds for every repair, and returns its result.
func repaired(t *testing.T, disk vfs.FS) (*Diagnosis, holdings) {
	t.Helper()
	into := simfs.New()
	report, err := Repair(disk, into)
	check(t, err)
	into = into.PowerLoss(rand.New(rand.NewPCG(0, 0)), 0)
	if again, err := Check(into); err != nil || len(again.Damage) > 0 || again.Messages != report.Messages {
		t.Fatalf("the repaired folder checks as %+v, %v", again, err)
	}
	return report, holdingsOf(t, into)
}

// history writes messages that remember where they were sent.
type history struct {
	t      *testing.T
	disk   *simfs.FS
	s      *Spool
	tree   *config.Object
	last   int
	sentTo map[int][]string
	bodies map[int]string
}

func (h *history) start(segmentBytes int64) {
	var err error
	h.s, err = Open(Options{FS: h.disk, SegmentBytes: segmentBytes})
	check(h.t, err)
}

func (h *history) create(paths ...config.Path) {
	edit := config.NewEdit(h.tree)
	for _, path := range paths {
		values := config.Values{"ingressEnabled": true}
		if path.Last().Kind == config.VPN {
			values = config.Values{"maxMsgSpoolUsage": 1000}
		}
		check(h.t, edit.Create(path, values))
	}
	h.tree = edit.Root()
	commit(h.t, h.s, &state.Configure{Changes: edit.Encode()})
}

func (h *history) endpoint(name string) (found *state.Endpoint) {
	h.s.View(func(st *state.State) {
		all := st.Endpoints()
		found = all[slices.IndexFunc(all, func(ep *state.Endpoint) bool { return ep.VPN.Name+"/"+ep.Name == name })]
	})
	return found
}

func (h *history) message(to ...string) *state.Publish {
	h.last++
	r := publication(h.last)
	r.Message.Spooled, h.sentTo[h.last] = core.Millis(1000*h.last), to
	for _, name := range to {
		ep := h.endpoint(name)
		r.VPN, r.Targets = ep.VPN.ID, append(r.Targets, state.Target{Endpoint: ep.ID, QoS: 1})
	}
	return r
}

// consume takes the second oldest message, so that a position that is off by one shows.
func (h *history) consume(name string) {
	ep := h.endpoint(name)
	var held []state.Entry
	h.s.View(func(*state.State) { held = slices.Collect(ep.From(0)) })
	commit(h.t, h.s, removal(ep.ID, int(held[1].Seq)))
}

// traffic uses each way in which one record depends on an earlier one.
func (h *history) traffic(era string) {
	t := h.t
	h.create(config.At(config.Queue, "v", era))
	session := h.s.Commit(&state.Connect{VPN: vpnID, ClientID: era + "-client", ExpirySeconds: 60}).Endpoint
	h.create(config.At(config.VPN, era), config.At(config.Queue, era, "other-tenant"))
	hold := state.Hold{Epoch: h.s.Commit(&state.OpenSeries{VPN: vpnID, Name: era}).Epoch}
	h.s.View(func(st *state.State) { hold.Series = st.VPN(vpnID).Series(era).ID })
	for step := range uint64(4) {
		commit(t, h.s, &state.SeriesPublish{Step: state.Step{Hold: hold, Number: step + 1}, Publish: *h.message("v/a", "v/"+era)})
		once := h.message("v/a", "v/"+era+"-client")
		once.Session, once.PacketID = session, 1
		commit(t, h.s, once)
		commit(t, h.s, &state.Forget{Session: session, PacketID: 1})
		retained := h.message("v/b")
		retained.Message.Retain, h.sentTo[h.last] = true, []string{"v/b", "v/retained"}
		commit(t, h.s, retained)
		commit(t, h.s, &state.Transaction{Publishes: []state.Publish{*h.message(era + "/other-tenant"), *h.message(era + "/other-tenant")}})
		h.consume("v/a")
	}
}

// lived returns a crashed disk with a pack, a segment below the checkpoint, and
// several after it. The last write is one that nobody would miss.
func lived(t *testing.T) *history {
	h := &history{t: t, disk: simfs.New(), tree: config.Empty(), sentTo: map[int][]string{}}
	h.start(0)
	h.create(config.At(config.VPN, "v"), config.At(config.Queue, "v", "a"), config.At(config.Queue, "v", "b"))
	h.traffic("old")
	check(t, h.s.Close())
	h.start(0)
	eventually(t, "there is a pack", func() bool { return len(filesWith(t, h.disk, ".pack")) == 1 && len(filesWith(t, h.disk, ".log")) == 1 })
	for range 10 {
		commit(t, h.s, h.message("v/b"))
	}
	check(t, h.s.Close())

	crashed := make(chan struct{})
	h.disk.Before = func(op, name string) error {
		if op == "create" && strings.HasPrefix(name, checkpointFile) {
			<-crashed
		}
		return nil
	}
	h.start(8 << 10)
	h.traffic("new")
	commit(t, h.s, removal(queueA, 1000))
	h.disk = clone(h.disk)
	h.findBodies()
	close(crashed)
	check(t, h.s.Close())
	return h
}

func TestASoundFolderChecksCleanAndRepairsToTheSame(t *testing.T) {
	h := lived(t)
	before := dump(t, h.disk)
	report, got := repaired(t, h.disk)
	if !maps.Equal(dump(t, h.disk), before) {
		t.Error("the folder was changed")
	}
	if want := holdingsOf(t, h.disk); len(report.Damage) > 0 || report.InDoubt || report.Torn.File != "" || !got.equal(want) {
		t.Errorf("got %+v and %v, want %v", report, got, want)
	}
}

// harm is one change to one file.
type harm struct {
	name          string
	offset, bytes int
}

// verify holds a repair to its promises: damage is reported, an intact message is
// never lost, and none turns up where it was not sent.
func (h *history) verify(t *testing.T, disk *simfs.FS, whole holdings, what harm) (*Diagnosis, holdings) {
	t.Helper()
	report, got := repaired(t, disk)
	if len(report.Damage) == 0 && report.Torn.File == "" && !got.equal(whole) {
		t.Fatalf("%v: nothing is reported, and the messages are %v", what, got)
	}
	if s, err := Open(Options{FS: clone(disk)}); err == nil {
		_ = s.Close()
	} else if len(report.Damage) == 0 {
		t.Fatalf("%v: the check finds nothing, and the start fails: %v", what, err)
	}
	for name, list := range got {
		for _, n := range list {
			if !strings.HasSuffix(name, "/salvaged") && !slices.Contains(h.sentTo[n], name) {
				t.Fatalf("%v: message %d is in %s, and was sent to %v", what, n, name, h.sentTo[n])
			}
		}
		if !strings.HasSuffix(name, "/salvaged") && !slices.IsSorted(list) {
			t.Fatalf("%v: %s is out of order: %v", what, name, list)
		}
	}
	files, strays := strings.Join(slices.Collect(maps.Values(dump(t, disk))), ""), got.strays()
	for name, list := range whole {
		for _, n := range list {
			kept := slices.Contains(got[name], n) || slices.Contains(strays, n)
			switch {
			case kept || report.Torn.File != "":
			case strings.Contains(files, h.bodies[n]):
				t.Fatalf("%v: intact message %d is gone from %s: %+v", what, n, name, report)
			case len(report.Lost)+len(report.LostRetained)+len(report.Gaps)+len(report.Unlisted) == 0:
				t.Fatalf("%v: message %d is gone from %s, and no loss is listed: %+v", what, n, name, report)
			}
		}
	}
	return report, got
}

// findBodies notes the stored form of each message.
func (h *history) findBodies() {
	h.bodies = map[int]string{}
	for _, content := range dump(h.t, h.disk) {
		for _, body := range state.FindBodies(0, []byte(content)) {
			var m core.Message
			data := content[body.Address:body.End()]
			check(h.t, state.DecodeBody(&m, body, []byte(data)))
			h.bodies[int(m.Spooled/1000)] = data
		}
	}
}

func (h *history) placeOf(t *testing.T, n int) (name string, offset int) {
	for name, content := range dump(t, h.disk) {
		if at := strings.Index(content, h.bodies[n]); at >= 0 {
			return name, at
		}
	}
	return "", 0
}

func TestRepairAfterDamageAnywhereKeepsEveryIntactMessage(t *testing.T) {
	t.Parallel()
	h, rng := lived(t), rand.New(rand.NewPCG(1, 2))
	files, whole := dump(t, h.disk), holdingsOf(t, clone(h.disk))
	seen, newest := map[string]int{}, slices.Max(filesWith(t, h.disk, ".log"))
	const lastWriteBytes = 70
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := files[name]
		if strings.HasSuffix(name, ".log") { // damage to the zeros that are written ahead is none
			content = strings.TrimRight(content, "\x00")
		}
		for round := range *salvageRounds {
			disk, what := clone(h.disk), harm{name, rng.IntN(len(content)), 1}
			switch round % 4 {
			case 0: // among the headers and tables
				what.offset %= min(len(content), 200)
			case 1: // or at the end, where a checkpoint has its lists
				what.offset = len(content) - 1 - what.offset%min(len(content), 10*round)
			}
			if what.offset >= 8 && what.offset < 12 { // the format version
				continue
			} else if round%3 == 0 {
				what.bytes = min(512, len(content)-what.offset)
				if name == newest && what.offset+what.bytes > len(content)-lastWriteBytes { // which would make it a tear
					continue
				}
				overwrite(t, disk, name, what.offset, make([]byte, what.bytes)...)
			} else {
				overwrite(t, disk, name, what.offset, content[what.offset]^1<<rng.IntN(8))
			}
			report, _ := h.verify(t, disk, whole, what)
			for kind, n := range map[string]int{"lost": len(report.Lost), "gap": len(report.Gaps), "unlisted": len(report.Unlisted), "stray": len(report.Strays)} {
				seen[kind] += n
			}
		}

		disk := clone(h.disk)
		f, err := disk.Open(name)
		check(t, err)
		if name != newest { // the end of the log has nothing to vouch for it
			check(t, f.Resize(int64(len(content)/2)))
			h.verify(t, disk, whole, harm{name, len(content) / 2, -1})
			check(t, disk.Remove(name))
			h.verify(t, disk, whole, harm{name, 0, -1})
		}
	}
	if slices.Contains(slices.Collect(maps.Values(seen)), 0) {
		t.Errorf("the damage came only to %v", seen)
	}
}

func (h holdings) without(n int) holdings {
	rest := holdings{}
	for name, list := range h {
		rest[name] = slices.DeleteFunc(slices.Clone(list), func(m int) bool { return m == n })
	}
	return rest
}

func TestDamageWithinAMessageCostsThatMessageAlone(t *testing.T) {
	h := lived(t)
	whole := holdingsOf(t, clone(h.disk))
	for _, position := range []int{1, 6, 16} { // in the pack, below the checkpoint, and after it
		disk, n := clone(h.disk), whole["v/b"][position-1]
		name, at := h.placeOf(t, n)
		at += 50
		overwrite(t, disk, name, at, '!')
		report, got := repaired(t, disk)
		want := []state.Loss{{Holder: state.Holder{VPN: "v", Name: "b"}, Positions: []state.Seq{state.Seq(position)}}}
		if len(report.Damage) != 1 || report.InDoubt || fmt.Sprint(report.Lost) != fmt.Sprint(want) || !got.equal(whole.without(n)) {
			t.Fatalf("message %d: got %+v and %v", n, report, got)
		}
		if d := report.Damage[0]; d.File != name || int64(at) < d.Offset || int64(at) >= d.Offset+d.Bytes {
			t.Errorf("the damage is in %s at %d, and the report says %s", name, at, d.Describe())
		}
	}
}

func TestDamageToHeadersAloneCostsNothing(t *testing.T) {
	h := lived(t)
	whole := holdingsOf(t, clone(h.disk))
	for name, content := range dump(t, h.disk) {
		offsets := []int{0}
		if name == checkpointFile {
			offsets = append(offsets, 45, 1000) // the configuration, of which there is a copy
		} else {
			offsets = append(offsets, 20, 30) // a base, and a salt or an end
		}
		if strings.HasSuffix(name, ".log") {
			offsets = append(offsets, 38, 60) // the first frame's header
		}
		for _, offset := range offsets {
			disk := clone(h.disk)
			overwrite(t, disk, name, offset, ^content[offset])
			report, got := repaired(t, disk)
			delete(got, "salvaged/salvaged") // what a pack still has of consumed messages
			if len(report.Damage) != 1 || report.Damage[0].File != name || report.InDoubt || !got.equal(whole) {
				t.Errorf("%s at %d: got %+v and %v", name, offset, report, got)
			}
		}
	}
}

func TestRepairKeepsEveryMessageWithAnEarlierHeadOrNone(t *testing.T) {
	h := lived(t)
	whole, earlier := holdingsOf(t, clone(h.disk)), dump(t, h.disk)[headFile]
	h.start(0)
	check(t, h.s.Close())
	overwrite(t, h.disk, checkpointFile, 1000, 0)
	check(t, h.disk.Remove(headFile))
	if report, got := h.verify(t, h.disk, whole, harm{name: "no head"}); !report.CheckpointLost || len(got) != 1 {
		t.Errorf("with no head: got %+v and %v", report, got)
	}
	_, err := h.disk.Create(headFile)
	check(t, err)
	overwrite(t, h.disk, headFile, 0, []byte(earlier)...)
	if report, got := h.verify(t, h.disk, whole, harm{name: "an earlier head"}); report.CheckpointLost || report.VPNs < 3 {
		t.Errorf("with an earlier head: got %+v and %v", report, got)
	}
}

func TestAGapBelowACheckpointThatHasLostItsListsIsListed(t *testing.T) {
	h := lived(t)
	name, at := h.placeOf(t, 25)
	overwrite(t, h.disk, name, at-40, make([]byte, 100)...)
	overwrite(t, h.disk, checkpointFile, len(dump(t, h.disk)[checkpointFile])-1, 0xff)
	report, got := repaired(t, h.disk)
	if !slices.Equal(report.Gaps, []state.Gap{{After: 24_000, Before: 26_000}}) || !slices.Contains(got["v/b"], 26) {
		t.Errorf("got %+v and %v", report, got)
	}
}

func TestAGapIsPlacedInTimeAndWhatFollowsIsMarkedAsRedelivered(t *testing.T) {
	h := lived(t)
	const n = 41
	name, at := h.placeOf(t, n)
	overwrite(t, h.disk, name, at-40, make([]byte, 100)...)
	into := simfs.New()
	report, err := Repair(h.disk, into)
	if check(t, err); !slices.Equal(report.Gaps, []state.Gap{{After: 1000 * (n - 1), Before: 1000 * (n + 1)}}) || !report.InDoubt {
		t.Errorf("got %+v", report)
	}
	s := open(t, into)
	s.View(func(st *state.State) {
		if ep := st.Endpoint(queueA); ep.Reach != ep.Last || len(st.AllSeries()) > 0 {
			t.Errorf("the reach is %d of %d, with %d series", ep.Reach, ep.Last, len(st.AllSeries()))
		}
	})
	check(t, s.Close())
}

func TestATornTailIsNoDamage(t *testing.T) {
	disk := crashed(t)
	name := damage(t, disk, 35)
	report, got := repaired(t, disk)
	if len(report.Damage) > 0 || report.Torn.File != name || len(got["v/a"]) != 34 {
		t.Errorf("got %+v and %v", report, got)
	}
}

func TestNoPowerLossLooksLikeDamage(t *testing.T) {
	t.Parallel()
	disk, r := simfs.New(), &recorder{rng: rand.New(rand.NewPCG(7, 8))}
	r.watch(disk, 0.5)
	s := open(t, disk)
	for _, step := range script(t)[1:] {
		commit(t, s, step.record)
	}
	check(t, s.Close())
	for i, c := range r.crashes {
		if i%*crashStride != 0 {
			continue
		}
		if _, err := Check(c.disk); errors.Is(err, ErrNoSpool) {
			continue
		}
		if report, got := repaired(t, c.disk); len(report.Damage) > 0 || !got.equal(holdingsOf(t, c.disk)) {
			t.Fatalf("after power loss before %q: got %+v and %v", c.during, report, got)
		}
	}
}

// badSector is a disk that cannot read one byte of one file.
type badSector struct {
	vfs.FS
	name   string
	offset int64
}

type badFile struct {
	vfs.File
	offset int64
}

func (d badSector) Open(name string) (vfs.File, error) {
	f, err := d.FS.Open(name)
	if name == d.name {
		f = badFile{f, d.offset}
	}
	return f, err
}

func (f badFile) ReadAt(p []byte, at int64) (int, error) {
	if at <= f.offset && f.offset < at+int64(len(p)) {
		return 0, syscall.EIO
	}
	return f.File.ReadAt(p, at)
}

func TestRepairReadsAroundWhatTheDiskCannotRead(t *testing.T) {
	h := lived(t)
	for _, name := range filesWith(t, h.disk, "") {
		for _, offset := range []int64{20, int64(len(dump(t, h.disk)[name]) / 2)} {
			report, got := repaired(t, badSector{h.disk, name, offset})
			named := slices.ContainsFunc(report.Damage, func(d Damage) bool { return d.File == name && strings.Contains(d.Problem, syscall.EIO.Error()) })
			if !named || len(got) == 0 {
				t.Errorf("%s at %d: got %+v and %v", name, offset, report, got)
			}
		}
	}
}

func TestAnInterruptedRepairNeverPassesForAWholeOne(t *testing.T) {
	h, into, r := lived(t), simfs.New(), &recorder{rng: rand.New(rand.NewPCG(3, 4))}
	r.watch(into, 0, 0.5, 1)
	_, err := Repair(h.disk, into)
	check(t, err)
	whole := holdingsOf(t, h.disk)
	for _, c := range r.crashes {
		begun := slices.ContainsFunc(filesWith(t, c.disk, ""), func(name string) bool { return !strings.HasSuffix(name, ".tmp") })
		if s, err := Open(Options{FS: c.disk}); err == nil {
			if check(t, s.Close()); begun && !holdingsOf(t, c.disk).equal(whole) {
				t.Errorf("after power loss before %q, the folder opens with a part", c.during)
			}
		}
	}
}

func TestRepairRefusesWhatItMustNotTouch(t *testing.T) {
	inUse, newer := crashed(t), crashed(t)
	s := open(t, inUse)
	defer s.Close()
	overwrite(t, newer, filesWith(t, newer, ".log")[0], 8, 99)
	for want, folder := range map[error]vfs.FS{vfs.ErrLocked: inUse, ErrNewerFormat: newer, ErrNoSpool: simfs.New()} {
		into := simfs.New()
		if _, err := Repair(folder, into); !errors.Is(err, want) || into.Used() > 0 {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	into := crashed(t)
	before := dump(t, into)
	if _, err := Repair(crashed(t), into); err == nil || !maps.Equal(dump(t, into), before) {
		t.Errorf("into another broker's folder: got %v", err)
	}
}

func FuzzRepairGivesASoundFolder(f *testing.F) {
	f.Add(uint8(0), uint16(40), []byte{1})
	f.Add(uint8(2), uint16(300), make([]byte, 200))
	var h *history
	f.Fuzz(func(t *testing.T, file uint8, offset uint16, junk []byte) {
		if h == nil {
			h = lived(t)
		}
		disk, files := clone(h.disk), dump(t, h.disk)
		name := slices.Sorted(maps.Keys(files))[int(file)%len(files)]
		overwrite(t, disk, name, int(offset)%len(files[name]), junk...)
		if _, err := Check(disk); !errors.Is(err, ErrNewerFormat) {
			repaired(t, disk)
		}
	})
}
