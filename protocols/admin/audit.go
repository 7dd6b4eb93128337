package admin

import (
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"sluice/core/config"
	"sluice/router"
	"sluice/spool/group"
)

// exchange is one request from an authenticated user.
type exchange struct {
	// broker is nil on a node that does not serve, and node for a single broker.
	broker  *Broker
	node    *group.Node
	request *http.Request
	// cluster is as it was when the request came.
	cluster router.ClusterStatus
	control *http.ResponseController
	user    manager
	// subject is what an action adds to its audit line.
	subject attributes
	// path, before and after are set by a request that writes an object.
	path          config.Path
	before, after *config.Object
}

// allow gives the answer longer than usual.
func (x *exchange) allow(d time.Duration) {
	_ = x.control.SetWriteDeadline(time.Now().Add(d)) // or else the usual one holds
}

// maxAuditedPath is above the longest path that names an object.
const maxAuditedPath = 16 << 10

// auditEvent starts a line about a request, which is logged whatever the log's level.
func (s *Server) auditEvent(x *exchange) *zerolog.Event {
	path := rawPath(x.request.URL)
	if x.path != nil { // a POST's path lacks the name
		path = configAPI.base() + "/" + formatPath(x.path)
	}
	log := s.Log.Level(min(s.Log.GetLevel(), zerolog.InfoLevel))
	if s.Log.GetLevel() == zerolog.Disabled {
		log = s.Log
	}
	return log.Info().Bool("audit", true).Str("user", x.user.name).Str("remote", x.request.RemoteAddr).
		Str("method", x.request.Method).Str("path", path[:min(len(path), maxAuditedPath)]).Fields(x.subject)
}

// audit logs a request for a change, granted or not.
func (s *Server) audit(x *exchange, refused error) {
	event := s.auditEvent(x)
	if refused != nil { // not its description, which may quote the request
		event.Str("status", refusalOf(refused).Status).Msg("refused a change")
		return
	}
	if x.after != nil {
		event.Interface("changed", changes(x.before, x.after))
	}
	event.Msg("configured")
}

// changes returns the attributes that differ, from the defaults for a new object.
// Secrets and free text, such as a URL with a key in it, show only that they did.
func changes(before, after *config.Object) attributes {
	changed := attributes{}
	for _, a := range after.Kind.Attributes {
		old, value := a.Default, after.Value(a)
		if before != nil {
			old = before.Value(a)
		}
		if _, isText := value.(string); value == old {
			continue
		} else if isText && a.Choices == nil && !a.Names {
			value = "(not logged)"
		}
		changed[a.Name] = value
	}
	return changed
}
