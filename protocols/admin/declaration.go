package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"sluice/core/config"
	"sluice/core/declare"
)

// DeclarationPath is the route, not in SEMP, that reads or writes many objects in
// one step. A GET gives a declare.Declaration, and a PUT takes an ApplyRequest.
const DeclarationPath = "/SEMP/v2/config/declaration"

const (
	maxDeclarationBytes = 64 << 20
	// applyTimeout leaves time to hash thousands of passwords.
	applyTimeout = 30 * time.Minute
)

// ApplyRequest is a declaration, which is applied whole or not at all.
type ApplyRequest struct {
	declare.Declaration
	// DryRun asks only what would change.
	DryRun bool `json:"dryRun,omitempty"`
	// DiscardMessages allows deleting endpoints that are not empty.
	DiscardMessages bool `json:"discardMsgs,omitempty"`
}

// ApplyResult is the data of the response to an ApplyRequest.
type ApplyResult struct {
	Changes []declare.Change `json:"changes"`
	// Unlisted are the objects that remain, and that declare.PruneWithin would delete.
	Unlisted []declare.Path `json:"unlisted,omitempty"`
}

// ApplyRefusal is the data of a refusal of an ApplyRequest.
type ApplyRefusal struct {
	// Object is the index of the one at fault, if one is.
	Object *int `json:"objectIndex,omitempty"`
	// HoldsMessages says that DiscardMessages was needed.
	HoldsMessages bool `json:"holdsMsgs,omitempty"`
}

// serveDeclaration does not go through Server.perform, as it audits each object and not the request.
func (s *Server) serveDeclaration(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxDeclarationBytes)
	var (
		x       = s.begin(w, r)
		answer  = &response{}
		refusal ApplyRefusal
		err     error
	)
	switch x.user, err = s.authenticate(r, x.broker); {
	case err != nil:
	case x.broker == nil:
		err = x.notServing()
	case r.Method == http.MethodGet:
		answer.Data, err = s.export(x)
	case r.Method == http.MethodPut:
		x.allow(applyTimeout)
		if answer.Data, err = s.apply(x, &refusal); err != nil {
			s.audit(x, err)
		}
	default:
		err = notSupported.with("this path takes GET, PUT, not %s", r.Method)
	}
	if refused, ok := errors.AsType[*declare.Error](err); ok {
		refusal.Object = &refused.Index
	}
	if err != nil {
		answer = &response{Data: refusal, Meta: meta{Error: refusalOf(err)}}
	}
	x.noteCluster(answer)
	answer.write(w, r)
}

// export gives the VPNs that are asked for, or else all that the manager may see.
func (s *Server) export(x *exchange) (*declare.Declaration, error) {
	query, root := x.request.URL.Query(), x.broker.Router.Config()
	secrets, vpns := query.Get("secrets") == "true", query[config.VPN.NameAttribute]
	if secrets {
		err := x.user.needsGlobal(config.LevelAdmin)
		if s.auditEvent(x).Bool("granted", err == nil).Msg("was asked to export secrets"); err != nil {
			return nil, err
		}
	}
	var paths []config.Path
	for _, name := range vpns {
		if err := x.user.needs(config.LevelReadOnly, x.user.in(name), "in that message VPN"); err != nil {
			return nil, err
		}
		paths = append(paths, config.At(config.VPN, name))
	}
	for _, kind := range config.Broker.Children {
		for _, o := range root.Children(kind) {
			if vpns == nil && x.user.authorize(http.MethodGet, target{kind: kind, name: o.Name}) == nil {
				paths = append(paths, config.At(kind, o.Name))
			}
		}
	}
	all := &declare.Declaration{Objects: []declare.Object{}}
	for _, path := range paths {
		o, err := root.Find(path)
		if err != nil {
			return nil, err
		}
		all.Objects = append(all.Objects, declare.Export(declare.Path(path), o, secrets)...)
	}
	return all, nil
}

func readApplyRequest(r *http.Request) (request ApplyRequest, _ error) {
	body, err := io.ReadAll(r.Body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return request, tooLarge.with("the body is larger than %d bytes", maxDeclarationBytes)
	} else if err == nil && !utf8.Valid(body) {
		return request, parseError.with("the body is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if err = errors.Join(err, decoder.Decode(&request)); err != nil {
		return request, parseError.with("the body is not a declaration: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return request, request.Check()
}

var errDryRun = errors.New("a dry run")

func (s *Server) apply(x *exchange, refusal *ApplyRefusal) (result ApplyResult, err error) {
	r := x.broker.Router
	request, err := readApplyRequest(x.request)
	if err == nil {
		err = x.user.authorizeDeclaration(&request.Declaration)
	}
	if err == nil {
		err = errors.Join(request.HashPasswords(r.Config(), x.request.Context().Err), r.Sync())
	}
	if err != nil {
		return result, err
	}
	err = r.Configure(func(edit *config.Edit) error {
		before := edit.Root()
		if err := request.Apply(edit); err != nil {
			return err
		}
		result = ApplyResult{declare.Diff(before, edit.Root()), request.Unlisted(edit.Root(), declare.PruneWithin)}
		for i := range result.Changes {
			change := &result.Changes[i]
			if err := x.user.authorizeChange(change); err != nil {
				return err
			} else if change.Messages = x.broker.messagesLost(change); change.Messages > 0 && !request.DiscardMessages && !request.DryRun {
				refusal.HoldsMessages = true
				return notAllowed.with("this would delete %s, which is not empty", change.Path)
			} else if x.cluster.State != NoCluster && losesStore(change) && !request.DiscardMessages && !request.DryRun {
				refusal.HoldsMessages = true
				return notAllowed.with("this would delete %s, which may hold messages on other members", change.Path)
			}
		}
		if request.DryRun {
			return errDryRun
		}
		return nil
	})
	if errors.Is(err, errDryRun) {
		return result, nil
	} else if err == nil {
		s.auditChanges(x, result.Changes)
	}
	return result, err
}

// losesStore reports whether a change deletes something that can hold messages.
func losesStore(c *declare.Change) bool {
	return c.Action == declare.Deleted && (c.Path.IsEndpoint() || c.Path.Kind() == config.MQTTSession || c.Path.Kind() == config.VPN)
}

// messagesLost returns how many would go with an object, which exists until the change is stored.
func (b *Broker) messagesLost(c *declare.Change) int {
	switch vpn := c.Path[0].Name; {
	case c.Action != declare.Deleted:
	case c.Path.IsEndpoint():
		status, _ := b.Router.EndpointStatus(vpn, c.Path.Kind(), c.Path.Name())
		return status.Messages
	case c.Path.Kind() == config.MQTTSession:
		status, _ := b.Router.SessionStatus(vpn, c.Path.Name())
		return status.Messages
	case c.Path.Kind() == config.VPN: // whose endpoints may be empty while its sessions are not
		status, _ := b.Router.VPNStatus(vpn)
		return int(status.Messages)
	}
	return 0
}

// auditChanges logs each as if it had been a request of its own.
func (s *Server) auditChanges(x *exchange, changes []declare.Change) {
	for _, change := range changes {
		each, request := *x, *x.request
		request.Method = changeMethods[change.Action]
		each.request, each.path, each.before, each.after = &request, config.Path(change.Path), change.Before, change.After
		s.audit(&each, nil)
	}
}

var changeMethods = map[declare.Action]string{declare.Created: http.MethodPost, declare.Updated: http.MethodPut, declare.Deleted: http.MethodDelete}

// authorizeDeclaration comes before anything is looked up. Each change needs its own level too.
func (m *manager) authorizeDeclaration(d *declare.Declaration) error {
	if d.Prune == declare.PruneAll {
		return m.needsGlobal(config.LevelAdmin)
	}
	mayWrite := func(path declare.Path) error {
		if path[0].Kind == config.VPN {
			return m.needs(config.LevelReadWrite, m.in(path[0].Name), "in that message VPN")
		}
		return m.needsGlobal(config.LevelAdmin)
	}
	for i, o := range d.Objects {
		if err := mayWrite(o.Path); err != nil {
			return &declare.Error{Index: i, Path: o.Path, Err: err}
		}
	}
	for _, path := range d.Delete {
		if err := mayWrite(path); err != nil {
			return err
		}
	}
	return nil
}

func (m *manager) authorizeChange(c *declare.Change) error {
	err := m.authorize(changeMethods[c.Action], target{parent: config.Path(c.Path).Parent(), kind: c.Path.Kind(), name: c.Path.Name()})
	if err == nil && c.After != nil {
		err = m.authorizeResult(c.Before, c.After)
	}
	if err != nil {
		return forbidden.with("cannot %s %s: %v", c.Action, c.Path, err)
	}
	return nil
}
