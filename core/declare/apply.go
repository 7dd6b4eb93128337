package declare

import (
	"maps"
	"slices"

	"sluice/core/config"
)

// HashPasswords does the slow part of Apply ahead of it, so that no lock need be
// held meanwhile. A password that root has already keeps its hash.
func (d *Declaration) HashPasswords(root *config.Object, abandoned func() error) error {
	for i := range d.Objects {
		o := &d.Objects[i]
		for _, a := range o.Path.Kind().Attributes {
			password, given := o.Attributes[a.Name].(string)
			if !given || !a.IsPassword() {
				continue
			} else if err := abandoned(); err != nil {
				return err
			}
			stored := ""
			if old := o.Path.in(root); old != nil {
				stored, _ = old.Value(a).(string)
			}
			hash, err := a.HashOver(stored, password)
			if err != nil {
				return &Error{i, o.Path, err}
			}
			delete(o.Attributes, a.Name)
			o.Hashes = map[string]config.Hash{a.Name: hash} // no kind has two
		}
	}
	return nil
}

// Apply makes the changes in edit. After an error, drop the edit.
func (d *Declaration) Apply(edit *config.Edit) error {
	before, unlisted := edit.Root(), append(d.Unlisted(edit.Root(), d.Prune), d.Delete...)
	// Deleting comes first, to free ports and limits, but a profile is in use until its users have changed.
	isProfile := func(p Path) bool { return p.Kind() == config.ClientProfile || p.Kind() == config.ACLProfile }
	for _, path := range slices.DeleteFunc(slices.Clone(unlisted), isProfile) {
		if err := remove(edit, path); err != nil {
			return err
		}
	}
	order := make([]int, len(d.Objects))
	for i, o := range d.Objects {
		order[i] = i
		if err := o.releasePorts(edit); err != nil {
			return &Error{i, o.Path, err}
		}
	}
	slices.SortFunc(order, func(a, b int) int { return d.Objects[a].Path.compare(d.Objects[b].Path) })
	if err := d.putAll(edit, before, order); err != nil {
		return err
	}
	for _, path := range unlisted {
		if isProfile(path) {
			if err := remove(edit, path); err != nil {
				return err
			}
		}
	}
	return nil
}

// putAll gives a new VPN its limit on endpoints last. A VPN keeps its endpoints when
// that limit is lowered, and its export must still apply.
func (d *Declaration) putAll(edit *config.Edit, before *config.Object, order []int) error {
	setLimit := func(vpn string, limit int64) error {
		return edit.Update(config.At(config.VPN, vpn), config.Values{config.VPNMaxEndpoints.Name: limit})
	}
	var fresh []*config.Object
	for _, i := range order {
		o := &d.Objects[i]
		err := o.put(edit, before)
		if made := o.Path.in(edit.Root()); err == nil && made.Kind == config.VPN && o.Path.in(before) == nil {
			fresh, err = append(fresh, made), setLimit(made.Name, max(config.VPNMaxEndpoints.Of(made), int64(len(order))))
		}
		if err != nil {
			return &Error{i, o.Path, err}
		}
	}
	for _, vpn := range fresh {
		if err := setLimit(vpn.Name, config.VPNMaxEndpoints.Of(vpn)); err != nil {
			return err
		}
	}
	return nil
}

// values returns what to write over old, which is nil for a new object.
func (o *Object) values(old *config.Object) config.Values {
	values := implied(o.Path, o.Attributes)
	if o.IfExists != Update {
		values = Defaults(o.Path, o.Attributes)
	}
	if old != nil && o.Path.isDefaultVPN() { // whose ports are also set when the broker starts
		for _, service := range config.Services {
			for _, a := range []*config.Attribute{service.Enabled.Attribute, service.Port.Attribute} {
				if values[a.Name] == nil {
					values[a.Name] = old.Value(a)
				}
			}
		}
	}
	maps.Copy(values, o.Attributes)
	for name, hash := range o.Hashes {
		values[name] = hash
	}
	return values
}

// releasePorts gives up the ports that a VPN is to change, so that others can take them whatever the order.
func (o *Object) releasePorts(edit *config.Edit) error {
	old := o.Path.in(edit.Root())
	if old == nil || old.Kind != config.VPN || o.IfExists == Leave {
		return nil
	}
	wanted, released := o.values(old), config.Values{}
	for _, service := range config.Services {
		if port, given := wanted[service.Port.Name]; (given || o.IfExists != Update) && number(port) != service.Port.Of(old) {
			released[service.Enabled.Name], released[service.Port.Name] = false, 0
		}
	}
	return edit.Update(config.Path(o.Path), released)
}

func (o *Object) put(edit *config.Edit, before *config.Object) error {
	path, old := config.Path(o.Path), o.Path.in(before)
	for _, name := range o.Kept {
		if a := o.Path.Kind().Attribute(name); a == nil || old == nil || old.Value(a) == "" {
			return invalid("%s is not given, and the broker has none to keep", name)
		}
	}
	switch {
	case o.IfExists == Update:
		return edit.Update(path, o.values(old))
	case old != nil && o.IfExists == Leave:
		return nil
	case old != nil && o.IfExists == Refuse:
		return edit.Create(path, nil)
	}
	if err := edit.Replace(path, o.values(old)); err != nil || old != nil || o.Path.Kind() != config.VPN {
		return err
	}
	profile := path.Child(config.ClientProfile, config.DefaultName)
	return edit.Update(profile, Defaults(Path(profile), nil))
}
