package rest

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode"

	"sluice/core"
)

// status is how a refusal appears in HTTP. A client may retry a 5xx, and not a 4xx.
type status struct {
	code   int
	reason string
}

var statuses = [core.ReasonCount]status{
	core.InvalidTopic:        {http.StatusBadRequest, "Invalid Topic"},
	core.MalformedMessage:    {http.StatusBadRequest, "Bad Request"},
	core.QueueNotFound:       {http.StatusBadRequest, "Queue Not Found"},
	core.BadCredentials:      {http.StatusUnauthorized, "Unauthorized"},
	core.NotAuthorized:       {http.StatusForbidden, "Forbidden"},
	core.PublishDenied:       {http.StatusForbidden, "Publish ACL Denied"},
	core.Busy:                {http.StatusServiceUnavailable, "Service Unavailable"},
	core.MemoryFull:          {http.StatusServiceUnavailable, "Buffers Full"},
	core.NoSubscriptionMatch: {http.StatusNotFound, "No Subscription Match"},
	core.MessageTooLarge:     {http.StatusRequestEntityTooLarge, "Message Too Large"},
	core.QueueFull:           {http.StatusServiceUnavailable, "Spool Over Quota"},
	core.SpoolFull:           {http.StatusServiceUnavailable, "Spool Over Quota"},
	core.DiskFull:            {http.StatusServiceUnavailable, "Disk Full"},
	core.QueueDisabled:       {http.StatusServiceUnavailable, "Queue Shutdown"},
	core.LowPriority:         {http.StatusServiceUnavailable, "Low Priority Message Congestion"},
	core.TooManyConnections:  {http.StatusServiceUnavailable, "Too Many Connections"},
	core.VPNUnavailable:      {http.StatusServiceUnavailable, "Message VPN Unavailable"},
	core.Kicked:              {http.StatusServiceUnavailable, "Service Unavailable"},
	core.ShuttingDown:        {http.StatusServiceUnavailable, "Service Unavailable"},
}

// httpError is a refusal for which HTTP has a better status than its reason has.
type httpError struct {
	code int
	error
}

func (e httpError) Unwrap() error { return e.error }

var (
	errNoPath  = core.InvalidTopic.With("the request target must be a path, such as /TOPIC/a/b or /QUEUE/q")
	errMethod  = httpError{http.StatusMethodNotAllowed, core.MalformedMessage.With("only POST publishes; to consume over HTTP, set up a REST delivery point")}
	errStalled = httpError{http.StatusRequestTimeout, core.MalformedMessage.With("the rest of the body did not arrive")}
)

func statusOf(err error) status {
	if e, ok := errors.AsType[httpError](err); ok {
		return status{e.code, http.StatusText(e.code)}
	}
	return cmp.Or(statuses[core.ReasonOf(err)], status{http.StatusInternalServerError, "Internal Server Error"})
}

type errorResponse struct {
	XMLName     xml.Name `xml:"solace-error-response"`
	Code        int      `xml:"code"`
	Reason      cdata    `xml:"reason"`
	Detail      cdata    `xml:"detail"`
	InternalUse int      `xml:"internal-use"`
}

type cdata struct {
	Text string `xml:",cdata"`
}

// answer ends a request: with an empty 200, or with what err stands for.
func answer(w http.ResponseWriter, err error) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(stallTimeout)) // fails only on a closed socket
	reason := core.ReasonOf(err)
	switch {
	case reason == core.OK:
		return
	case reason == core.SpoolUnavailable, errors.Is(err, errCallerLeft):
		// With the first, the message may or may not be stored, and any status would claim to know.
		panic(http.ErrAbortHandler)
	case reason == core.BadCredentials:
		w.Header().Set("WWW-Authenticate", `Basic realm="Sluice", charset="UTF-8"`)
	}
	s := statusOf(err)
	w.Header().Set("Content-Type", "text/xml; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(s.code)

	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	// These fail only if the client has gone.
	_ = encoder.Encode(errorResponse{Code: s.code, Reason: cdata{s.reason}, Detail: cdata{printable(err.Error())}, InternalUse: int(reason)})
	_, _ = io.WriteString(w, "\n")
}

// printable replaces what XML cannot hold even as CDATA (XML 1.0 §2.2).
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
