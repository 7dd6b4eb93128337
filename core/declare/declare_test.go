package declare_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sluice/core/config"
	"sluice/core/declare"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// at declares the object at a path whose parts are separated by spaces.
func at(t *testing.T, path string, attributes config.Values) declare.Object {
	t.Helper()
	o := declare.Object{Attributes: attributes}
	parts, _ := json.Marshal(strings.Fields(path))
	check(t, json.Unmarshal(parts, &o.Path))
	return o
}

// apply returns the result as the spool would have it, from the stored changes.
func apply(t *testing.T, root *config.Object, prune declare.Prune, objects ...declare.Object) *config.Object {
	t.Helper()
	d, edit := declare.Declaration{Objects: objects, Prune: prune}, config.NewEdit(root)
	check(t, d.Check())
	check(t, d.Apply(edit))
	if edit.Encode() == nil {
		return root
	}
	next, err := root.Apply(edit.Encode())
	check(t, err)
	return next
}

func expectChanges(t *testing.T, before, after *config.Object, want ...string) {
	t.Helper()
	var got []string
	for _, c := range declare.Diff(before, after) {
		got = append(got, strings.TrimSuffix(fmt.Sprint(c.Action, " ", strings.Join(c.Path.Parts(), " "), " ", c.Attributes), " []"))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestVPNsCanSwapPortsAndTakeThoseOfPrunedOnes(t *testing.T) {
	port := func(n int) config.Values { return config.Values{config.MQTT.Port.Name: n} }
	before := apply(t, config.Empty(), "", at(t, "msgVpns a", port(1)), at(t, "msgVpns b", port(2)), at(t, "msgVpns z", port(3)), at(t, "msgVpns z queues q", nil))
	after := apply(t, before, declare.PruneAll, at(t, "msgVpns a", port(2)), at(t, "msgVpns b", port(1)), at(t, "msgVpns c", port(3)))
	for name, want := range map[string]int64{"a": 2, "b": 1, "c": 3} {
		if vpn := after.Child(config.VPN, name); config.MQTT.Port.Of(vpn) != want || !config.MQTT.Enabled.Of(vpn) {
			t.Errorf("%s does not serve port %d", name, want)
		}
	}
}

func TestWhatIsLeftOutReturnsToItsDefaultExceptSecretsAndTheDefaultPorts(t *testing.T) {
	before := apply(t, config.Empty(), "",
		at(t, "msgVpns default", config.Values{config.MQTT.Port.Name: 1}), at(t, "msgVpns a", config.Values{config.MQTT.Port.Name: 2}),
		at(t, "msgVpns a queues q", config.Values{"maxTtl": 5}), at(t, "msgVpns a clientUsernames u", config.Values{"password": "p"}))
	expectChanges(t, before,
		apply(t, before, "", at(t, "msgVpns default", nil), at(t, "msgVpns a", nil), at(t, "msgVpns a queues q", nil), at(t, "msgVpns a clientUsernames u", nil)),
		"update msgVpns a [{serviceMqttPlainTextEnabled true false} {serviceMqttPlainTextListenPort 2 0}]",
		"update msgVpns a queues q [{respectTtlEnabled true false} {maxTtl 5 0}]")
}

func TestPruningSparesWhatIsNotAnOperatorsOrNotInScope(t *testing.T) {
	edit := config.NewEdit(apply(t, config.Empty(), "",
		at(t, "msgVpns a clientUsernames u", config.Values{"aclProfileName": "old"}), at(t, "msgVpns a aclProfiles old", nil), at(t, "msgVpns a", nil),
		at(t, "msgVpns a aclProfiles default publishTopicExceptions smf,secret", nil), at(t, "msgVpns a queues gone", nil),
		at(t, "msgVpns a queues q", nil), at(t, "msgVpns a queues q subscriptions gone", nil), at(t, "msgVpns other", nil), at(t, "managementUsers m", nil)))
	edit.Origin = config.ByClient
	check(t, edit.Create(config.At(config.Queue, "a", "theirs"), nil))
	check(t, edit.Create(config.At(config.QueueSubscription, "a", "q", "theirs"), nil))
	before, kept := edit.Root(), []declare.Object{at(t, "msgVpns a", nil), at(t, "msgVpns a queues q", nil), at(t, "msgVpns a clientUsernames u", nil)}

	const update = "update msgVpns a clientUsernames u [{aclProfileName old default}]"
	expectChanges(t, before, apply(t, before, declare.PruneNothing, kept...), update)
	expectChanges(t, before, apply(t, before, declare.PruneWithin, kept...),
		"delete msgVpns a aclProfiles old", "delete msgVpns a queues gone", "delete msgVpns a queues q subscriptions gone", update)
	if all := apply(t, before, declare.PruneAll, kept...); len(all.Children(config.VPN)) != 1 || len(all.Children(config.ManagementUser)) != 0 {
		t.Error("pruning all has left another VPN, or a management user")
	}
}

func TestARefusalNamesItsObject(t *testing.T) {
	kept, existing := at(t, "msgVpns a clientUsernames u", nil), at(t, "msgVpns a clientUsernames default", nil)
	kept.Kept, existing.IfExists = []string{"password"}, declare.Refuse
	for want, o := range map[string]declare.Object{
		`client username "u": ACL profile "x" does not exist`:    at(t, "msgVpns a clientUsernames u", config.Values{"aclProfileName": "x"}),
		"password is not given, and the broker has none to keep": kept,
		`client username "default" already exists`:               existing,
		`message VPN "b" does not exist`:                         at(t, "msgVpns b queues q", nil),
		"a temporary endpoint is its client's":                   at(t, "msgVpns a queues #P2P/QTMP/x subscriptions y", nil),
		"it is declared twice":                                   at(t, "msgVpns a", nil),
		"an object needs a path":                                 {},
		"the hash is not one that Sluice has exported": {
			Path: kept.Path, Hashes: map[string]config.Hash{"password": config.Hash("argon2id 2 4194304 salt " + strings.Repeat("ab", 32))},
		},
	} {
		d := declare.Declaration{Objects: []declare.Object{at(t, "msgVpns a", nil), o}}
		err := d.Check()
		if err == nil {
			err = d.Apply(config.NewEdit(apply(t, config.Empty(), "", d.Objects[0])))
		}
		if refused, ok := errors.AsType[*declare.Error](err); !ok || refused.Index != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestOnlyANewVPNMayStartAboveItsLimitOnEndpoints(t *testing.T) {
	objects := []declare.Object{at(t, "msgVpns a", config.Values{"maxEndpointCount": 1}), at(t, "msgVpns a queues p", nil), at(t, "msgVpns a queues q", nil)}
	root := apply(t, config.Empty(), "", objects...)
	if limit := config.VPNMaxEndpoints.Of(root.Child(config.VPN, "a")); limit != 1 {
		t.Errorf("its limit is %d", limit)
	}
	more := declare.Declaration{Objects: append(objects, at(t, "msgVpns a queues r", nil))}
	if err := more.Apply(config.NewEdit(root)); err == nil || !strings.Contains(err.Error(), "maxEndpointCount of 1") {
		t.Errorf("got %v", err)
	}
}

// grow gives each kind below path some objects with random settings, as far as the rules allow.
func grow(edit *config.Edit, path declare.Path, random *rand.Rand) *config.Edit {
	try := func(change func(*config.Edit) error) bool {
		next := config.NewEdit(edit.Root())
		if change(next) != nil {
			return false
		}
		edit = next
		return true
	}
	words := []string{"default", "a", "b", "smf,a/>", "10.0.0.0/8", "http://example.test/", "/a"}
	for _, kind := range path.Kind().Children {
		for range 3 {
			child := config.Path(path.Child(kind, words[random.IntN(len(words))]))
			if !try(func(e *config.Edit) error { return e.Replace(child, nil) }) {
				continue
			}
			for _, i := range random.Perm(len(kind.Attributes))[:random.IntN(len(kind.Attributes)+1)] {
				a, texts := kind.Attributes[i], words
				if a.Choices != nil {
					texts = a.Choices
				}
				for _, value := range []any{true, a.Min + random.Int64N(4), texts[random.IntN(len(texts))]} {
					if !a.IsPassword() && a != config.VPNMaxEndpoints.Attribute { // one is slow, and the other has its own test
						try(func(e *config.Edit) error { return e.Update(child, config.Values{a.Name: value}) })
					}
				}
			}
			edit = grow(edit, declare.Path(child), random)
		}
	}
	return edit
}

func TestExportReproducesAnyConfigurationOverAnyOther(t *testing.T) {
	last := config.Empty()
	for seed := range uint64(12) {
		root := grow(config.NewEdit(config.Empty()), nil, rand.New(rand.NewPCG(seed, 1))).Root()
		var objects []declare.Object
		for _, kind := range config.Broker.Children {
			for _, o := range root.Children(kind) {
				objects = append(objects, declare.Export(declare.Path(config.At(kind, o.Name)), o, true)...)
			}
		}
		again := apply(t, config.Empty(), "", objects...)
		expectChanges(t, root, again)
		if apply(t, again, declare.PruneAll, objects...) != again {
			t.Errorf("seed %d: applying it twice stores something", seed)
		}
		for _, c := range declare.Diff(root, apply(t, last, declare.PruneAll, objects...)) {
			if slices.ContainsFunc(c.Attributes, func(a declare.AttributeChange) bool { return a.To != nil }) || c.Action != declare.Updated {
				t.Errorf("seed %d: more than a secret differs: %v", seed, c)
			}
		}
		last = root
	}
}
