package admin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"sluice/core"
	"sluice/core/config"
	"sluice/protocols"
)

// refusal is an error as SEMP reports it.
type refusal struct {
	Code        int    `json:"code"`
	Status      string `json:"status"`
	Description string `json:"description"`
	Leader      string `json:"leader,omitempty" doc:"From a node that does not lead its group, the URL of the leader's management port."`
	httpStatus  int
}

func (r *refusal) Error() string { return r.Description }

// errorCode is a kind of refusal. SEMP's clients expect HTTP 400 for whatever is
// wrong with a request, even a missing object, and tell the cases apart by code.
type errorCode struct {
	number     int
	status     string
	httpStatus int
}

var (
	failed           = errorCode{2, "FAIL", http.StatusInternalServerError}
	unavailable      = errorCode{2, "FAIL", http.StatusServiceUnavailable}
	tooLarge         = errorCode{2, "FAIL", http.StatusRequestEntityTooLarge}
	notFound         = errorCode{6, "NOT_FOUND", http.StatusBadRequest}
	alreadyExists    = errorCode{10, "ALREADY_EXISTS", http.StatusBadRequest}
	invalidParameter = errorCode{11, "INVALID_PARAMETER", http.StatusBadRequest}
	notSupported     = errorCode{14, "NOT_SUPPORTED", http.StatusBadRequest}
	parseError       = errorCode{27, "PARSE_ERROR", http.StatusBadRequest}
	unauthenticated  = errorCode{72, "UNAUTHORIZED", http.StatusUnauthorized}
	forbidden        = errorCode{72, "UNAUTHORIZED", http.StatusForbidden}
	notAllowed       = errorCode{89, "NOT_ALLOWED", http.StatusBadRequest}
	tooMany          = errorCode{135, "MAX_NUM_EXCEEDED", http.StatusBadRequest}
	missingParameter = errorCode{228, "MISSING_PARAMETER", http.StatusBadRequest}
	invalidPath      = errorCode{535, "INVALID_PATH", http.StatusBadRequest}
)

func (c errorCode) with(format string, args ...any) *refusal {
	return &refusal{Code: c.number, Status: c.status, Description: fmt.Sprintf(format, args...), httpStatus: c.httpStatus}
}

var problemCodes = map[config.Problem]errorCode{
	config.Invalid: invalidParameter, config.NotFound: notFound, config.AlreadyExists: alreadyExists,
	config.NotSupported: notSupported, config.NotAllowed: notAllowed, config.TooMany: tooMany,
}

// reasonCodes has the reasons that are not a matter of an object's state.
var reasonCodes = map[core.Reason]errorCode{
	core.ShuttingDown: unavailable, core.SpoolUnavailable: unavailable, core.Busy: unavailable, core.QueueNotFound: notFound,
	core.InvalidTopic: invalidParameter, core.InvalidFilter: invalidParameter, core.MalformedMessage: invalidParameter, core.InvalidRequest: invalidParameter,
}

func refusalOf(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	code := failed
	if refused, ok := errors.AsType[*config.Error](err); ok {
		code = problemCodes[refused.Problem]
	} else if _, ok := errors.AsType[*protocols.PortError](err); ok {
		code = notAllowed
	} else if core.ReasonOf(err) != core.InternalError {
		code = cmp.Or(reasonCodes[core.ReasonOf(err)], notAllowed)
	}
	return code.with("%s", strings.TrimPrefix(err.Error(), core.Busy.Error()+": ")) // the detail says it better
}
