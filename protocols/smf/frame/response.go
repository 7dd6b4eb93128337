package frame

// Response is the outcome of a request. Outcomes differ by code and text
// together. A code from 400 means not to retry unchanged, and one from 500 may
// clear. The zero value is no response.
type Response struct {
	Code uint32
	Text string
}

// Failed reports whether r is a response, and not one of success.
func (r Response) Failed() bool { return r.Code != 0 && r.Code != OK.Code }

// The responses that docs/smf.md lists.
var (
	OK = Response{200, "OK"}

	AlreadyBound              = Response{400, "Already Bound"}
	UnknownFlowName           = Response{400, "Unknown Flow Name"}
	BadRequest                = Response{400, "Bad Request"}
	InvalidTopic              = Response{400, "Invalid Topic"}
	InvalidSelector           = Response{400, "Invalid Selector"}
	MessageTooLarge           = Response{400, "Message Too Large"}
	QueueNotFound             = Response{400, "Queue Not Found"}
	AlreadyExists             = Response{400, "Already Exists"}
	SubscriptionAlreadyExists = Response{400, "Subscription Already Exists"}
	SubscriptionNotFound      = Response{400, "Subscription Not Found"}
	UnknownFlow               = Response{400, "Unknown Flow"}
	UnknownSession            = Response{400, "Unknown Session"}

	Unauthorized = Response{401, "Unauthorized"}

	Forbidden               = Response{403, "Forbidden"}
	VPNNotAllowed           = Response{403, "Message VPN Not Allowed"}
	BasicAuthShutdown       = Response{403, "Basic Authentication is Shutdown"}
	CertificateAuthShutdown = Response{403, "Client Certificate Authentication Is Shutdown"}
	PublishACLDenied        = Response{403, "Publish ACL Denied"}
	SubscriptionACLDenied   = Response{403, "Subscription ACL Denied"}
	PermissionNotAllowed    = Response{403, "Permission Not Allowed"}
	ClientNameInUse         = Response{403, "Client Name Already In Use"}

	NotImplemented = Response{501, "Not Implemented"}

	MaxClientsExceeded  = Response{503, "Max clients exceeded for queue"}
	UnknownQueue        = Response{503, "Unknown Queue"}
	QueueShutdown       = Response{503, "Queue Shutdown"}
	SpoolOverQuota      = Response{503, "Spool Over Quota"}
	NoSubscriptionMatch = Response{503, "No Subscription Match"}
	TooManyConnections  = Response{503, "Too Many Connections"}
	TransactionFailed   = Response{503, "Transaction Failed"}
	LimitExceeded       = Response{503, "Limit Exceeded"}
	ServiceUnavailable  = Response{503, "Service Unavailable"}
)

func (d *decoder) response(value []byte) Response {
	if len(value) < 4 || bigEndian(value[:4]) == 0 {
		d.fail("a response without a code")
		return Response{}
	}
	return Response{bigEndian(value[:4]), text(value[4:])}
}
