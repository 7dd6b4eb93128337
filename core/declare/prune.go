package declare

import (
	"fmt"

	"sluice/core/config"
)

// Unlisted returns what a way of pruning would delete from root, without the
// children that would go with it. What clients made is theirs, and is never listed.
func (d *Declaration) Unlisted(root *config.Object, prune Prune) (unlisted []Path) {
	if prune == PruneNothing {
		return nil
	}
	declared, ancestors := map[string]bool{}, map[string]bool{}
	for _, o := range d.Objects {
		declared[o.Path.Key()] = true
		for depth := 1; depth < len(o.Path); depth++ {
			ancestors[o.Path[:depth].Key()] = true
		}
	}
	var walk func(parent *config.Object, at Path, inScope bool)
	walk = func(parent *config.Object, at Path, inScope bool) {
		for _, kind := range parent.Kind.Children {
			for _, o := range parent.Children(kind) {
				path := at.Child(kind, o.Name)
				switch key := path.Key(); {
				case declared[key] || ancestors[key]:
					walk(o, path, inScope || declared[key])
				case inScope && o.Origin == config.ByOperator && !path.isBuiltIn():
					// A built-in profile that is not declared stays whole: without its exceptions it might allow more.
					unlisted = append(unlisted, path)
				}
			}
		}
	}
	walk(root, nil, prune == PruneAll)
	return unlisted
}

// remove deletes an object, and first whatever would keep a VPN from going.
func remove(edit *config.Edit, path Path) error {
	if o := path.in(edit.Root()); path.Kind() == config.VPN {
		for _, kind := range []*config.Kind{config.DeliveryPoint, config.Queue, config.TopicEndpoint} {
			for _, child := range o.Children(kind) {
				if err := remove(edit, path.Child(kind, child.Name)); err != nil {
					return err
				}
			}
		}
	}
	if err := edit.Delete(config.Path(path)); err != nil {
		return fmt.Errorf("cannot delete %s: %w", path, err)
	}
	return nil
}
