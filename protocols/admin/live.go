package admin

import (
	"errors"
	"iter"
	"maps"
	"net/url"
	"slices"
	"sort"
	"strconv"
	"strings"

	"sluice/core/config"
)

// liveKind is a monitor collection whose objects are state, and not configuration.
type liveKind struct {
	collection, nameAttribute, noun string
	// Its parent is one of those kinds of configuration object, or else a client.
	parents []*config.Kind
	// level is what a manager needs in the VPN, if that is more than read-only.
	level config.Level
	// sample is an object with every attribute, for the OpenAPI document.
	sample attributes
	// rows yields the objects in the order of their names, starting at one. With
	// from empty it starts at the first. The count is that of them all.
	rows func(c *call, from string) (_ iter.Seq2[row, error], count int, _ error)
}

// row is one object. Most of a long collection's are never looked at.
type row struct {
	name string
	data func() attributes
}

var (
	ofVPN      = []*config.Kind{config.VPN}
	ofEndpoint = []*config.Kind{config.Queue, config.TopicEndpoint}
	ofHolder   = append(slices.Clone(ofEndpoint), config.MQTTSession)

	liveKinds = []*liveKind{
		clients, clientSubscriptions, clientFlows, clientSeries, endpointFlows, messages, messageContents, recentDiscards, streams,
	}
)

// liveChildren returns the live collections below a kind of object or, for nil, below a client.
func liveChildren(parent *config.Kind) []*liveKind {
	return slices.DeleteFunc(slices.Clone(liveKinds), func(k *liveKind) bool {
		return !slices.Contains(k.parents, parent) && (parent != nil || k.parents != nil)
	})
}

// liveTarget finds what the rest of a path names. The name is empty for a collection.
func liveTarget(t *target) (k *liveKind, name string, _ error) {
	parent, rest := t.kind, t.rest
	if parent == config.VPN && rest[0] == clients.collection && len(rest) > 2 {
		parent, rest = nil, rest[2:]
	}
	for _, k := range liveChildren(parent) {
		if k.collection == rest[0] && len(rest) <= 2 {
			return k, strings.Join(rest[1:], ""), nil
		}
	}
	return nil, "", t.unknown()
}

// serveLive answers a monitor request whose path leads beyond the configuration.
func (c *call) serveLive() (*response, error) {
	if _, err := c.find(c.broker.Router.Config(), c.target.path()); err != nil {
		return nil, err
	}
	if q := queries[c.target.rest[0]]; q != nil && c.target.kind == config.VPN && len(c.target.rest) == 1 {
		return c.serveQuery(q)
	}
	k, name, err := liveTarget(&c.target)
	if err == nil {
		err = c.needs(k.level)
	}
	if err == nil {
		c.query, err = parseQuery(c.request.URL.RawQuery, name == "")
	}
	if err != nil {
		return nil, err
	} else if name == "" {
		return c.listLive(k)
	}
	c.query.count = 1
	rows, _, err := k.rows(c, name)
	if err != nil {
		return nil, err
	}
	for found, err := range rows {
		if err != nil {
			return nil, err
		} else if found.name != name {
			break
		}
		v := c.liveView(k, found, c.uri())
		err = c.query.selection.apply(&v)
		return &response{Data: v.data, Collections: v.collections, Links: v.links}, err
	}
	return nil, notFound.with("%s %.250q does not exist", k.noun, name)
}

func (c *call) listLive(k *liveKind) (*response, error) {
	rows, count, err := k.rows(c, c.query.from)
	if err == nil && count == 0 {
		sample := c.liveView(k, row{data: func() attributes { return maps.Clone(k.sample) }}, "")
		if k.parents == nil {
			sample.data[clients.nameAttribute] = ""
		}
		err = c.query.check(sample)
	}
	if err != nil {
		return nil, err
	}
	p, looked := c.newPage(count), 0
	for next, err := range rows {
		if errors.Is(err, errPageEnds) || err == nil && (p.full() || looked == maxLookedAt) {
			p.continueAt(next.name)
			break
		}
		if looked++; err == nil {
			err = p.add(c.liveView(k, next, c.uri()+"/"+url.PathEscape(next.name)))
		}
		if err != nil {
			return nil, err
		}
	}
	return p.response(), nil
}

// maxLookedAt bounds the work of a page whose conditions few objects meet.
const maxLookedAt = 200_000

// errPageEnds comes with the row at which a page must end, however short it is.
var errPageEnds = errors.New("the page ends here")

func (c *call) liveView(k *liveKind, r row, uri string) view {
	v := view{data: r.data(), collections: attributes{}, links: attributes{"uri": uri}}
	for attribute, name := range c.target.path().Names() {
		v.data[attribute] = name
	}
	if k.collection == clients.collection {
		for _, child := range liveChildren(nil) {
			v.links[child.collection+"Uri"] = uri + "/" + child.collection
		}
	}
	return v
}

// uri is that of the request's target, spelt as links are.
func (c *call) uri() string {
	uri := origin(c.request) + c.api.base() + "/" + formatPath(c.target.path())
	for _, segment := range c.target.rest {
		uri += "/" + url.PathEscape(segment)
	}
	return uri
}

func (c *call) vpn() string { return c.target.path()[0].Name }

// needs returns an error unless the manager has that level in the target's VPN.
func (c *call) needs(level config.Level) error {
	return c.user.needs(level, c.user.in(c.vpn()), "in that message VPN")
}

// rowsOf yields items, which are in order, from the first that is not before the start.
func rowsOf[T any](items []T, before func(T) bool, name func(T) string, describe func(T) attributes) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for _, item := range items[sort.Search(len(items), func(i int) bool { return !before(items[i]) }):] {
			if !yield(row{name(item), func() attributes { return describe(item) }}, nil) {
				return
			}
		}
	}
}

// numberedRows is rowsOf for items whose names are numbers.
func numberedRows[T any](items []T, from string, number func(T) uint64, describe func(T) attributes) iter.Seq2[row, error] {
	start := numberIn(from)
	return rowsOf(items, func(item T) bool { return number(item) < start },
		func(item T) string { return strconv.FormatUint(number(item), 10) }, describe)
}

// rankedRows is rowsOf for items that have no name but their place, from 1.
func rankedRows[T any](items []T, from, rankAttribute string, describe func(T) attributes) iter.Seq2[row, error] {
	ranks := make([]uint64, len(items))
	for i := range ranks {
		ranks[i] = uint64(i + 1)
	}
	return numberedRows(ranks, from, func(rank uint64) uint64 { return rank }, func(rank uint64) attributes {
		data := describe(items[rank-1])
		data[rankAttribute] = int64(rank)
		return data
	})
}

// numberIn reads an id. What is none is zero, which no object has.
func numberIn(name string) uint64 {
	n, _ := strconv.ParseUint(name, 10, 64)
	return n
}
