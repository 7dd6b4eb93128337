package amqp

import (
	"maps"
	"slices"

	"sluice/core"
	"sluice/protocols/amqp/frame"
	"sluice/router"
	"sluice/translate/amqptype"
)

// The two filters of the Apache registry that JMS is built on.
const (
	noLocalCode    = 0x0000468C_00000003
	noLocalSymbol  = "apache.org:no-local-filter:list"
	selectorCode   = 0x0000468C_00000004
	selectorSymbol = "apache.org:selector-filter:string"
)

// parseFilters returns the options that apply a set of filters, and those that
// they apply. The keys are only the client's labels. An unknown filter is
// refused, since not every client looks for it in the echo.
func parseFilters(set frame.Fields, from core.DestinationKind) (opts router.BindOptions, applied frame.Fields, err error) {
	applied, hasSelector := maps.Clone(set), false
	for _, key := range slices.Sorted(maps.Keys(set)) {
		r := amqptype.NewReader(set[key])
		switch descriptor := r.Descriptor(); {
		case descriptor.Is(noLocalCode, noLocalSymbol): // clients disagree on its value, which says nothing
			// JMS lets a queue's consumer ask for it, and gives that no meaning.
			if opts.NoLocal = from != core.ToQueue; !opts.NoLocal {
				delete(applied, key)
			}
		case !descriptor.Is(selectorCode, selectorSymbol):
			return opts, nil, notImplemented("filters other than a selector and no-local")
		case hasSelector:
			return opts, nil, frame.Errorf(frame.InvalidField, "a source may have only one selector")
		default:
			// The conversion copies the text out of the read buffer.
			if opts.Selector, hasSelector = string(r.Text()), true; r.Err() != nil {
				return opts, nil, frame.Errorf(frame.InvalidField, "a selector must be a string: %v", r.Err())
			}
		}
	}
	return opts, applied, nil
}

// selectorFilter returns the set with only that selector, as JMS sends it.
func selectorFilter(selector string) frame.Fields {
	if selector == "" {
		return nil
	}
	return frame.Fields{"jms-selector": amqptype.AppendString(amqptype.AppendDescriptor(nil, selectorCode), selector)}
}
