package rest

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sluice/core"
	"sluice/core/budget"
	"sluice/translate"
)

// publish returns the reply, if the request waits for one, by way of replies. serving
// ends with the listener.
func (s *Server) publish(serving context.Context, w http.ResponseWriter, r *http.Request, vpn string, replies *inbox) (*core.Message, error) {
	login, err := loginOf(r, vpn)
	if err != nil {
		return nil, err
	}
	admitted, disconnect := context.WithCancelCause(context.Background())
	defer disconnect(nil)
	client, err := s.Router.Connect(login, peer(disconnect))
	if err != nil {
		return nil, err
	}
	defer client.Close()

	var (
		m      *core.Message
		fields = headerFields(r)
	)
	wait, err := translate.ReplyWait(fields)
	if wait > 0 {
		replies.open(client)
		fields = translate.AskForReply(fields, replies.address)
	}
	if err == nil {
		account, _ := client.Buffers()
		var held int
		m, held, err = s.readMessage(w, r, fields, account)
		defer account.Give(held)
	}
	if err == nil {
		err = context.Cause(admitted) // the right to publish may have ended while the body arrived
	}
	if err != nil {
		client.CountDiscard(core.ReasonOf(err))
		return nil, err
	}
	if wait <= 0 {
		return nil, client.PublishAndWait(m).Err
	}
	replies.expectAnswerTo(m)
	if err := client.PublishAndWait(m).Err; err != nil {
		return nil, err
	}
	// A deadline left from the body would end r's context, like a caller that hangs up.
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // fails only on a closed socket
	defer context.AfterFunc(serving, func() { disconnect(context.Cause(serving)) })()
	return replies.await(admitted, r.Context().Done(), wait)
}

// readMessage refuses all it can before it reads the body, so that a client that
// waits for 100 Continue need not send it. It says what to give back to the account.
func (s *Server) readMessage(w http.ResponseWriter, r *http.Request, fields []translate.HeaderField, account *budget.Account) (_ *core.Message, held int, _ error) {
	to, err := destinationOf(r.URL)
	if err != nil {
		return nil, 0, err
	}
	m := &core.Message{Destination: to}
	if err := translate.FromHTTP(m, fields, nil, 0); err != nil {
		return nil, 0, err
	}
	body, err := readBody(w, r, int64(m.SizeLimit()-m.Size()), stallTimeout, account)
	if err != nil {
		return nil, 0, err
	}
	return m, cap(body), translate.FromHTTP(m, fields, body, s.Router.Now())
}

// destinationOf reads a request target. Its Path has been percent-decoded once
// and not otherwise touched, so empty levels and dots stay (RFC 3986 §2.4).
func destinationOf(target *url.URL) (core.Destination, error) {
	if target.RawQuery != "" || target.ForceQuery {
		return core.Destination{}, core.InvalidTopic.With("query parameters are not supported; a '?' within a name is written %%3F")
	}
	if queue, ok := strings.CutPrefix(target.Path, "/QUEUE/"); ok {
		return core.Queue(queue), nil
	}
	topic, ok := strings.CutPrefix(target.Path, "/TOPIC/")
	if !ok {
		topic = strings.TrimPrefix(target.Path, "/")
	}
	return core.Topic(topic), core.CheckTopic(topic)
}
