package config

import (
	"encoding/json"
	"fmt"
)

// ApplyWhatFits is Apply for a configuration that lacks some earlier changes.
// It leaves out each change that an Edit would now refuse, and returns why.
func (o *Object) ApplyWhatFits(encoded []byte) (_ *Object, refusals []error) {
	var changes []json.RawMessage
	if err := json.Unmarshal(encoded, &changes); err != nil {
		return o, []error{err}
	}
	for _, raw := range changes {
		next, err := o.applyIfItFits(raw)
		if err != nil {
			refusals = append(refusals, err)
		} else {
			o = next
		}
	}
	return o, refusals
}

func (o *Object) applyIfItFits(raw json.RawMessage) (*Object, error) {
	var c change
	if err := json.Unmarshal(raw, &c); err != nil {
		return nil, err
	}
	path, err := decodePath(c.Path)
	if err != nil {
		return nil, err
	}
	edit := NewEdit(o)
	old, _ := o.Find(path)
	switch {
	case c.Values == nil && old == nil:
		return o, nil
	case c.Values == nil:
		err = checkDelete(o, path)
	case old == nil && path.Last().Kind == VPN: // which may be an update, and so come without the default children
		err = edit.Create(path, nil)
	}
	var next *Object
	if err == nil {
		if next, err = edit.Root().Apply(fmt.Appendf(nil, "[%s]", raw)); err != nil {
			return nil, err
		}
	}
	if err == nil && c.Values != nil {
		err = checkPut(next, path, false)
	}
	if err != nil {
		return nil, fmt.Errorf("stored configuration at %q: %w", c.Path, err)
	}
	return next, nil
}
