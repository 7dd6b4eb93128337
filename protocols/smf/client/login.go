package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"

	"sluice/protocols/smf/frame"
)

const maxLoginBytes = 64 << 10

// connect tries each host once, from the one that last worked. It reports
// whether they all refused in a way that trying again cannot mend.
func (c *Client) connect(ctx context.Context) (_ *conn, hopeless bool, _ error) {
	var failures []error
	hopeless = true
	for range c.hosts {
		h := &c.hosts[c.hostAt]
		cn, err := c.connectTo(ctx, h)
		if err == nil {
			return cn, false, nil
		}
		failures = append(failures, fmt.Errorf("connect to %s: %w", h.address, err))
		hopeless = hopeless && (errors.Is(err, ErrUnauthorized) || errors.Is(err, ErrInvalid))
		if ctx.Err() != nil {
			return nil, false, errors.Join(failures...)
		}
		c.hostAt = (c.hostAt + 1) % len(c.hosts)
	}
	return nil, hopeless, errors.Join(failures...)
}

func (c *Client) connectTo(ctx context.Context, h *host) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.opts.ConnectTimeout)
	defer cancel()
	credentials, err := h.credentials(ctx, &c.opts)
	if err != nil {
		return nil, err
	}
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", h.address)
	if err != nil {
		return nil, err
	}
	cn := newConn(c, tcp)
	inTime := context.AfterFunc(ctx, func() { tcp.Close() })
	if cn.stream, err = h.layer(ctx, &cn.socket, c.opts.TLS); err == nil {
		err = cn.login(h, credentials, &c.opts)
	}
	if !inTime() {
		err = ctx.Err()
	}
	if err != nil {
		cn.release()
		return nil, err
	}
	return cn, nil
}

func (h *host) credentials(ctx context.Context, opts *Options) (frame.Credentials, error) {
	if opts.Token == nil {
		return frame.Credentials{Username: h.username, Password: h.password}, nil
	}
	token, err := opts.Token(ctx)
	if err != nil {
		return frame.Credentials{}, fmt.Errorf("get a token: %w", err)
	} else if token == "" {
		return frame.Credentials{}, invalid("Options.Token gave an empty token")
	}
	return frame.Credentials{OAuthAccessToken: token}, nil
}

func (cn *conn) login(h *host, credentials frame.Credentials, opts *Options) error {
	priority := uint8(opts.DeliverToOnePriority)
	login := frame.ClientCtrl{
		Type: frame.Login, Platform: "Sluice Go client " + runtime.GOOS + "/" + runtime.GOARCH, ClientName: opts.Name, VPN: h.vpn,
		Description: frame.Optional[string]{Value: opts.Description, Set: opts.Description != ""},
		DTOPriority: frame.Some(frame.DTOPriority{Local: priority, Network: priority}),
		NoLocal:     frame.Optional[bool]{Value: true, Set: opts.NoLocal}, KeepAliveMillis: uint32(opts.KeepAlive.Milliseconds()),
	}
	if opts.Token != nil {
		login.AuthScheme = frame.AuthOAuth
	}
	request, err := login.AppendLogin(nil, cn.nextRequest(), credentials)
	if err != nil {
		return because(ErrInvalid, err)
	}
	if _, err := cn.stream.Write(request); err != nil {
		return err
	}
	cn.input = bufio.NewReaderSize(cn.stream, inputBytes)
	response, err := cn.next(maxLoginBytes)
	if err == nil {
		err = cn.frame.Decode(response)
	}
	switch {
	case err != nil:
		return fmt.Errorf("no SMF login response: %w", err)
	case cn.frame.Protocol != frame.ProtocolClientCtrl || cn.frame.Response.Code == 0:
		return errors.New("the first frame is not a login response")
	}
	return cmp.Or(refusal(&cn.frame.Envelope), cn.welcome.Decode(cn.frame.Body))
}
