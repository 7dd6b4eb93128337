package webhook

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"sluice/core"
	"sluice/protocols/rest/internal/rawheader"
	"sluice/router"
	"sluice/translate"
)

const (
	// maxResponseBytes bounds a response's head, a token's response, and how much of
	// a body that nobody wants is read for the sake of keeping the connection.
	maxResponseBytes = 64 << 10
	maxReplyBytes    = core.MaxGuaranteedMessageBytes
	maxRetryAfter    = 5 * time.Minute
)

// result is what came of a request or a probe.
type result struct {
	// outcome, short of a verdict on the message, is Failed if the endpoint may have
	// seen the request, and Released if it cannot have or the broker gave up first.
	outcome router.Outcome
	// err is nil unless the endpoint is at fault.
	err        error
	retryAfter time.Duration
	// unauthorized says that the status was 401.
	unauthorized bool
	// unsent is a verdict that was reached without the endpoint.
	unsent bool
	// remark is a problem of this message alone, for the operator.
	remark error
	// reply is to be published before the outcome counts.
	reply *reply
}

// resultOf reads a response, whose head is in recording if a reply is wanted. An
// error says that the reply was cut off.
func (e *endpoint) resultOf(response *http.Response, recording *rawheader.Recording) (result, error) {
	status, accepted := response.StatusCode, result{outcome: router.Accepted}
	if status/100 == 2 && recording != nil {
		r := &reply{}
		for name, value := range recording.Fields(response) {
			r.fields = append(r.fields, translate.HeaderField{Name: name, Value: value})
		}
		if r.body, r.err = readBody(response, maxReplyBytes); r.err != nil && !errors.Is(r.err, core.MessageTooLarge) {
			return result{}, r.err
		}
		// An endpoint that will publish the reply itself says so with an empty 202.
		if status != http.StatusAccepted || len(r.body) > 0 || r.err != nil {
			accepted.reply = r
		}
	} else {
		_, _ = readBody(response, maxResponseBytes) // the status alone decides
	}
	if status/100 == 2 {
		e.successes.Add(1)
		return accepted, nil
	}
	e.refusals.Add(1)
	refused := result{outcome: router.Rejected, unauthorized: status == http.StatusUnauthorized}
	if !e.rejected.Contains(status) {
		refused.outcome, refused.err = router.Failed, fmt.Errorf("the response had status %d", status)
		refused.retryAfter = parseRetryAfter(response.Header.Get("Retry-After"), time.Now())
	}
	return refused, nil
}

func readBody(response *http.Response, limit int64) ([]byte, error) {
	if response.StatusCode < http.StatusOK { // after 101, the body is the bare connection, which no timeout interrupts
		return nil, nil
	}
	if response.ContentLength <= limit {
		if body, err := io.ReadAll(io.LimitReader(response.Body, limit+1)); int64(len(body)) <= limit {
			return body, err
		}
	}
	return nil, core.MessageTooLarge.With("the response has more than %d bytes", limit)
}

// parseRetryAfter reads seconds or a date (RFC 9110 §10.2.3). Anything else is no wait.
func parseRetryAfter(value string, now time.Time) time.Duration {
	if n, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(seconds(int64(n)), maxRetryAfter)
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, min(at.Sub(now), maxRetryAfter))
	}
	return 0
}
