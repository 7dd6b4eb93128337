package config

import (
	"slices"
	"strings"

	"sluice/core/expression"
)

// maxHeaders bounds the request headers of one queue binding, protected ones included.
const maxHeaders = 32

const withExpressions = "substitution-expressions"

// Attributes of a REST delivery point, its queue bindings and their headers.
var (
	DeliveryPointEnabled = DeliveryPoint.flag("enabled", false, "Whether the delivery point consumes and posts.")
	DeliveryPointProfile = DeliveryPoint.reference("clientProfileName", DefaultName, 32, "The client profile under which it consumes and publishes replies.")
	DeliveryPointACL     = DeliveryPoint.reference("aclProfileName", DefaultName, 32, "The ACL profile under which it publishes replies.")
	_                    = DeliveryPoint.text("service", "", 50, "A label.")
	_                    = DeliveryPoint.text("vendor", "", 50, "A label.")

	bindingTarget     = QueueBinding.text("postRequestTarget", "", 2000, "Path and query of each request. Empty means `/`.")
	bindingEvaluation = QueueBinding.choice("requestTargetEvaluation", "none", []string{"none", withExpressions},
		"Whether `postRequestTarget` holds [expressions](webhooks.md#expressions).")

	headerValue = RequestHeader.checkedText("headerValue", "", 2000, checkHeaderTemplate,
		"The value, which may hold [expressions](webhooks.md#expressions). An empty one leaves the header out.")
	protectedValue = ProtectedHeader.secret("headerValue", 2000, checkOneLine, "The value, sent as it is.")
)

func init() { QueueBinding.fixed(false, "gatewayReplaceTargetAuthorityEnabled") }

// TargetOf returns a queue binding's request target.
func TargetOf(binding *Object) expression.Template {
	target, _ := parseTarget(binding) // checked when it was set
	return target
}

// HeaderValueOf returns the value of a request header, protected or not.
func HeaderValueOf(header *Object) expression.Template {
	if header.Kind == ProtectedHeader {
		return expression.Literal(protectedValue.Of(header))
	}
	value, _ := expression.Parse(headerValue.Of(header)) // checked when it was set
	return value
}

// HeadersOf returns a queue binding's request headers, protected or not.
func HeadersOf(binding *Object) []*Object {
	return slices.Concat(binding.Children(RequestHeader), binding.Children(ProtectedHeader))
}

func parseTarget(binding *Object) (expression.Template, error) {
	if bindingEvaluation.Of(binding) == withExpressions {
		return expression.Parse(bindingTarget.Of(binding))
	}
	return expression.Literal(bindingTarget.Of(binding)), nil
}

func checkBinding(binding *Object) error {
	target, err := parseTarget(binding)
	if err == nil {
		err = checkRequestTarget(target.Outline())
	}
	switch {
	case err == nil:
		return nil
	case bindingEvaluation.Of(binding) != withExpressions && strings.Contains(bindingTarget.Of(binding), "${"):
		return errorf(Invalid, "%s: an expression needs %s %q", bindingTarget.Name, bindingEvaluation.Name, withExpressions)
	}
	return errorf(Invalid, "%s: %v", bindingTarget.Name, err)
}

func checkHeaders(binding, written *Object) error {
	all := HeadersOf(binding)
	for _, other := range all {
		if other != written && strings.EqualFold(other.Name, written.Name) {
			return errorf(NotAllowed, "the queue binding already has %s %q", other.Kind.Noun, other.Name)
		}
	}
	if len(all) > maxHeaders {
		return errorf(TooMany, "a queue binding has at most %d headers", maxHeaders)
	}
	return nil
}
