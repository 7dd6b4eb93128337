package admin

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"sluice/core/config"
)

// call is one request for objects.
type call struct {
	*exchange
	api    api
	target target
	query  query
}

func (a api) serve(x *exchange) (_ *response, err error) {
	c, b, r := call{exchange: x, api: a}, x.broker, x.request
	if c.target, err = parseTarget(strings.TrimPrefix(rawPath(r.URL), a.base()+"/")); err != nil {
		return nil, err
	}
	if a == configAPI && c.target.rest != nil {
		return nil, c.target.unknown()
	}
	if methods := a.methods(c.target); !slices.Contains(methods, r.Method) {
		return nil, notSupported.with("this path takes %s, not %s", strings.Join(methods, ", "), r.Method)
	}
	if err := x.user.authorize(r.Method, c.target); err != nil {
		return nil, err
	}
	switch a {
	case actionAPI:
		return c.serveAction()
	case monitorAPI:
		err = b.Router.Sync()
	default:
		err = c.refuseTemporary()
	}
	if err != nil {
		return nil, err
	} else if c.target.rest != nil {
		return c.serveLive()
	}
	listing := r.Method == http.MethodGet && c.target.name == ""
	if c.query, err = parseQuery(r.URL.RawQuery, listing); err != nil {
		return nil, err
	}
	switch {
	case listing:
		return c.list()
	case r.Method == http.MethodGet:
		return c.get(b.Router.Config())
	case r.Method == http.MethodDelete:
		return &response{}, c.delete()
	}
	return c.put()
}

var edits = map[string]func(*config.Edit, config.Path, config.Values) error{
	http.MethodPost:  (*config.Edit).Create,
	http.MethodPut:   (*config.Edit).Replace,
	http.MethodPatch: (*config.Edit).Update,
}

func (c *call) put() (answer *response, err error) {
	values, err := readValues(c.request)
	if suffix := config.MQTTSession.Suffix.Name; err == nil && c.target.suffix != "" && values[suffix] == nil && c.request.Method != http.MethodPatch {
		values[suffix] = c.target.suffix
	}
	if err == nil && c.request.Method == http.MethodPost {
		if c.target.name, err = nameIn(values, c.target.older.kindOr(c.target.kind)); err == nil {
			err = c.refuseTemporary()
		}
	}
	if err != nil {
		return nil, err
	}
	c.target.older.read(values)
	err = c.broker.Router.Configure(func(edit *config.Edit) (err error) {
		c.path = c.target.path()
		c.before, _ = edit.Root().Find(c.path)
		if err := edits[c.request.Method](edit, c.path, values); err != nil {
			return err
		}
		c.after, _ = edit.Root().Find(c.path)
		if err := c.user.authorizeResult(c.before, c.after); err != nil {
			return err
		}
		answer, err = c.get(edit.Root()) // here, so that a bad select refuses the change too
		return err
	})
	return answer, err
}

func (c *call) get(root *config.Object) (*response, error) {
	o, err := c.find(root, c.target.path())
	if err != nil {
		return nil, err
	}
	v, err := c.view(c.target.path(), o)
	if err == nil {
		err = c.query.selection.apply(&v)
	}
	if err != nil {
		return nil, err
	}
	answer := &response{Data: v.data, Links: v.links}
	if c.api == monitorAPI {
		answer.Collections = v.collections
	}
	return answer, nil
}

func (c *call) list() (*response, error) {
	parent, err := c.find(c.broker.Router.Config(), c.target.parent)
	if err != nil {
		return nil, err
	}
	all := c.children(parent)
	if c.target.kind == config.VPN {
		all = slices.DeleteFunc(slices.Clone(all), func(vpn *config.Object) bool { return c.user.in(vpn.Name) == config.LevelNone })
	}
	p := c.newPage(len(all))
	if err := c.query.check(c.sample()); err != nil {
		return nil, err
	}
	first, _ := slices.BinarySearchFunc(all, c.query.from, func(o *config.Object, name string) int { return strings.Compare(o.Name, name) })
	for _, o := range all[first:] {
		if p.full() {
			p.continueAt(o.Name)
			break
		}
		if c.query.conditions.ruleOut(o) { // which spares a search nearly all its work
			continue
		}
		v, err := c.view(c.target.parent.Child(o.Kind, o.Name), o)
		if err == nil {
			err = p.add(v)
		}
		if err != nil && !errors.Is(err, errDeleted) {
			return nil, err
		}
	}
	return p.response(), nil
}

// sample returns an object of the target's collection, with every attribute.
func (c *call) sample() view {
	v, _ := c.view(c.target.path(), &config.Object{Kind: c.target.kind}) // the error is that there is no such object
	if c.api == monitorAPI {
		state := c.broker.sampleState(c.target.kind)
		maps.Copy(v.data, state.data)
		maps.Copy(v.collections, state.collections)
	}
	return v
}

// view is one object as a response shows it.
type view struct{ data, collections, links attributes }

func (c *call) view(path config.Path, o *config.Object) (view, error) {
	shown := path.Parent().Child(c.target.older.kindOr(o.Kind), o.Name)
	uri := origin(c.request) + c.api.base() + "/" + formatPath(shown)
	v := view{data: make(attributes, 3*len(o.Kind.Attributes)), collections: attributes{}, links: attributes{"uri": uri}}
	for attribute, name := range shown.Names() {
		v.data[attribute] = name
	}
	for _, a := range o.Kind.Attributes {
		if a.WriteOnly {
			continue
		}
		value := o.Value(a)
		if t, ok := value.(config.Threshold); ok { // as attributes, which select can reach into
			value = attributes{"clearPercent": t.ClearPercent, "setPercent": t.SetPercent}
		}
		v.data[a.Name] = value
	}
	for _, child := range o.Kind.Children {
		v.links[child.Collection+"Uri"] = uri + "/" + child.Collection
	}
	if c.api == monitorAPI {
		for _, child := range liveChildren(o.Kind) {
			v.links[child.collection+"Uri"] = uri + "/" + child.collection
		}
		return v, c.broker.addState(v, path, o)
	}
	return v, nil
}
