package config

import "sluice/core"

// What a cluster does with topics and queues. A broker that is in none ignores it.
var (
	QueueClustered = Queue.flag("clusteredEnabled", true,
		"In a [cluster](cluster.md#topics-and-queues), whether the members share its messages and consumers, as one queue.")

	ClusteredTopic = newKind(VPN, "clustered topic", "clusteredTopics", "clusteredTopic", rule{
		"a topic filter, as for a queue; in a [cluster](cluster.md#topics-and-queues), what it matches is offered to the queues of every member",
		func(name string) error {
			filter, err := core.ParseFilter(core.SMF, name)
			if err == nil && filter.Share() != "" {
				err = core.InvalidFilter.With("it cannot be a shared subscription")
			}
			return err
		},
	})
)

// Uniform returns the configuration as a cluster's members have it in common:
// without the temporary endpoints, which each has of its own.
func (o *Object) Uniform() []byte {
	if changes := o.changesFrom(nil, nil, nil); changes != nil {
		return encodeChanges(changes)
	}
	return []byte("[]")
}

// UniformChanges returns what gives the configuration before the uniform part of
// o, or nil if it has that already.
func (o *Object) UniformChanges(before *Object) []byte {
	if changes := o.changesFrom(before, nil, nil); changes != nil {
		return encodeChanges(changes)
	}
	return nil
}

func (o *Object) changesFrom(before *Object, at Path, changes []change) []change {
	for _, k := range o.Kind.Children {
		Diff(before, o, k, func(old, next *Object) {
			switch {
			case next == nil && old.Origin != Temporary:
				changes = append(changes, newChange(at.Child(k, old.Name), old.Origin, nil))
			case next != nil && next.Origin != Temporary:
				path := at.Child(k, next.Name)
				if old == nil || !old.SameSettings(next) {
					changes = append(changes, newChange(path, next.Origin, next.values))
				}
				changes = next.changesFrom(old, path, changes)
			}
		})
	}
	return changes
}
