package config

// Values of ConsumerAuthScheme.
const (
	AuthBasic       = "http-basic"
	AuthHeader      = "http-header"
	AuthCertificate = "client-certificate"
	AuthOAuth       = "oauth-client"
)

// Attributes of a REST consumer.
var (
	ConsumerEnabled     = RESTConsumer.flag("enabled", false, "Whether requests go to this consumer.")
	ConsumerHost        = RESTConsumer.checkedText("remoteHost", "", 253, checkHost, "Host name or IP address.")
	ConsumerPort        = RESTConsumer.number("remotePort", 8080, 1, 65535, "Port.")
	ConsumerTLS         = RESTConsumer.flag("tlsEnabled", false, "Whether to use HTTPS. The server's certificate is always verified.")
	ConsumerAuthorities = RESTConsumer.checkedText("tlsTrustedCaContent", "", maxPEMLength, checkAuthorities,
		"PEM certificates to trust beside the system's, for the endpoint and the token endpoint. Not part of SEMP.")
	ConsumerMethod      = RESTConsumer.choice("httpMethod", "post", []string{"post", "put"}, "The request method.")
	ConsumerConnections = RESTConsumer.number("outgoingConnectionCount", 3, 1, 50, "Requests in flight at a time, one per connection.")
	ConsumerTimeout     = RESTConsumer.number("maxPostWaitTime", 30, 1, 300, "Seconds to wait for a response.")
	ConsumerRetryDelay  = RESTConsumer.number("retryDelay", 3, 1, 300, "Longest pause in seconds after a failure; pauses grow up to it.")

	ConsumerRejectedStatuses = RESTConsumer.checkedText("rejectedStatusCodeList", "", 1000, checkStatusCodes,
		"4xx and 5xx statuses that make a message dead at once, with no retry, such as `400,410-415`.")

	ConsumerAuthScheme = RESTConsumer.choice("authenticationScheme", "none", []string{"none", AuthBasic, AuthHeader, AuthCertificate, AuthOAuth},
		"How Sluice [authenticates](webhooks.md#authentication) to the endpoint.", "oauth-jwt", "transparent", "aws")

	ConsumerUsername    = RESTConsumer.checkedText("authenticationHttpBasicUsername", "", 189, checkBasicUsername, "For `http-basic`.")
	ConsumerPassword    = RESTConsumer.secret("authenticationHttpBasicPassword", 256, checkOneLine, "For `http-basic`.")
	ConsumerHeaderName  = RESTConsumer.checkedText("authenticationHttpHeaderName", "", 100, checkOptionalHeaderName, "For `http-header`.")
	ConsumerHeaderValue = RESTConsumer.secret("authenticationHttpHeaderValue", 8192, checkOneLine, "For `http-header`.")
	ConsumerIdentity    = RESTConsumer.secret("authenticationClientCertContent", maxPEMLength, checkIdentity,
		"For `client-certificate`: the certificate, any intermediate ones and the unencrypted private key, as PEM.")

	ConsumerClientID     = RESTConsumer.checkedText("authenticationOauthClientId", "", 200, checkOneLine, "For `oauth-client`.")
	ConsumerClientSecret = RESTConsumer.secret("authenticationOauthClientSecret", 512, checkOneLine, "For `oauth-client`.")
	ConsumerScope        = RESTConsumer.checkedText("authenticationOauthClientScope", "", 1000, checkOneLine, "The scope to ask for, if any.")
	ConsumerTokenURL     = RESTConsumer.checkedText("authenticationOauthClientTokenEndpoint", "", 2048, checkTokenURL, "The URL that issues tokens.")
	ConsumerTokenLife    = RESTConsumer.number("authenticationOauthClientTokenExpiryDefault", 900, 1, 86_400,
		"Seconds that a token lasts if its issuer does not say.")
)

func init() {
	// A password that is stored beside its key would protect nothing.
	const keyPassword = "authenticationClientCertPassword"
	RESTConsumer.fixed("", keyPassword)
	RESTConsumer.Attribute(keyPassword).WriteOnly = true
}

// schemeNeeds lists what each authentication scheme cannot do without.
var schemeNeeds = map[string][]Setting[string]{
	AuthBasic:       {ConsumerUsername},
	AuthHeader:      {ConsumerHeaderName, ConsumerHeaderValue},
	AuthCertificate: {ConsumerIdentity},
	AuthOAuth:       {ConsumerClientID, ConsumerClientSecret, ConsumerTokenURL},
}

// checkConsumer lets one that is disabled be set up step by step.
func checkConsumer(o *Object) error {
	scheme := ConsumerAuthScheme.Of(o)
	switch {
	case !ConsumerEnabled.Of(o):
		return nil
	case scheme == AuthCertificate && !ConsumerTLS.Of(o):
		return errorf(Invalid, "%s %q needs %s", ConsumerAuthScheme.Name, scheme, ConsumerTLS.Name)
	}
	for _, needed := range append([]Setting[string]{ConsumerHost}, schemeNeeds[scheme]...) {
		if needed.Of(o) == "" {
			return errorf(Invalid, "%s must be set before the REST consumer is enabled", needed.Name)
		}
	}
	return nil
}
