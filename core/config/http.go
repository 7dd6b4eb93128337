package config

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"sluice/core/expression"
)

// The checks in this file are of what goes into a webhook's requests.

var hostNames = patternRule(`[A-Za-z0-9._-]*`, "a host name or IP address, without scheme, port or path")

func checkHost(host string) error {
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" { // a zone may be any text
		return nil
	}
	return hostNames.check(host)
}

func checkRequestTarget(target string) error {
	if target == "" {
		return nil
	}
	printable := !strings.ContainsFunc(target, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' })
	_, badEscape := url.PathUnescape(target)
	// A target that net/url would spell differently is not the one that would be sent.
	if u, err := url.ParseRequestURI(target); err != nil || badEscape != nil || target[0] != '/' || !printable || u.RequestURI() != target {
		return errors.New("must be a percent-encoded path that starts with '/', with an optional query")
	}
	return nil
}

func checkTokenURL(text string) error {
	if text == "" {
		return nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || checkHost(u.Hostname()) != nil ||
		u.User != nil || strings.ContainsAny(text, "# ") {
		return errors.New("must be an https or http URL, without credentials or a fragment")
	}
	return nil
}

// connectionHeaders say where a request goes and where it ends.
var connectionHeaders = []string{"Connection", "Content-Length", "Expect", "Host", "Keep-Alive", "TE", "Trailer", "Transfer-Encoding", "Upgrade"}

var (
	tokens      = patternRule("[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}", "an HTTP header name of up to 100 characters") // RFC 9110 §5.6.2
	headerNames = rule{tokens.doc + ", other than " + strings.Join(connectionHeaders, ", "), func(name string) error {
		if slices.ContainsFunc(connectionHeaders, func(reserved string) bool { return strings.EqualFold(reserved, name) }) {
			return errors.New("must not be " + name + ", which belongs to the HTTP connection")
		}
		return tokens.check(name)
	}}
)

func checkOptionalHeaderName(name string) error {
	if name == "" {
		return nil
	}
	return headerNames.check(name)
}

func checkOneLine(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) || r == '\ufeff' }) {
		return errors.New("must have no line break, other control character or byte-order mark")
	}
	return nil
}

func checkHeaderTemplate(text string) error {
	template, err := expression.Parse(text)
	if err != nil {
		return err
	}
	return checkOneLine(template.Outline())
}

func checkBasicUsername(name string) error {
	if strings.Contains(name, ":") { // RFC 7617 §2
		return errors.New("must have no ':'")
	}
	return checkOneLine(name)
}
