package config

import "cmp"

// The rules in this file span attributes or objects.

// checkPut checks a configuration in which the object at path was just written.
func checkPut(root *Object, path Path, created bool) error {
	vpn := root.Child(VPN, path[0].Name) // of no use for a management user
	o, err := root.Find(path)
	if err != nil {
		return err
	}
	switch o.Kind {
	case VPN:
		return cmp.Or(checkPorts(root, o), checkCertificateLogin(o))
	case OAuthProfile:
		return checkOAuthProfile(o)
	case Queue, TopicEndpoint:
		if limit := VPNMaxEndpoints.Of(vpn); created && int64(len(vpn.Children(Queue))+len(vpn.Children(TopicEndpoint))) > limit {
			return errorf(TooMany, "the message VPN has reached its %s of %d", VPNMaxEndpoints.Name, limit)
		}
		if QueueRejectLowPriority.Of(o) && QueueRejectToSender.Of(o) == RejectNever {
			return errorf(NotAllowed, "%s cannot be enabled while %s is %q", QueueRejectLowPriority.Name, QueueRejectToSender.Name, RejectNever)
		}
	case QueueBinding:
		return checkBinding(o)
	case RequestHeader, ProtectedHeader:
		binding, _ := root.Find(path.Parent()) // it has just been passed through
		return checkHeaders(binding, o)
	case RESTConsumer:
		return checkConsumer(o)
	}
	for _, ref := range references {
		if name := ref.by.Of(o); ref.from == o.Kind && name != DefaultName && err == nil {
			_, err = vpn.Find(At(ref.to, name))
		}
	}
	return err
}

// references are the attributes that name another object of the same VPN, which must exist.
var references = []struct {
	from *Kind
	by   Setting[string]
	to   *Kind
}{
	{ClientUsername, UsernameProfile, ClientProfile}, {ClientUsername, UsernameACL, ACLProfile},
	{DeliveryPoint, DeliveryPointProfile, ClientProfile}, {DeliveryPoint, DeliveryPointACL, ACLProfile},
}

func checkPorts(root, vpn *Object) error {
	for _, service := range Services {
		port := service.Port.Of(vpn)
		if port == 0 {
			if service.Enabled.Of(vpn) {
				return errorf(Invalid, "%s needs a port in %s", service.Enabled.Name, service.Port.Name)
			}
			continue
		}
		for _, otherVPN := range root.Children(VPN) {
			for _, other := range Services {
				if other.Port.Of(otherVPN) == port && (other != service || otherVPN != vpn) {
					return errorf(NotAllowed, "port %d is already the %s port of message VPN %q", port, other.Label, otherVPN.Name)
				}
			}
		}
	}
	return nil
}

func checkDelete(root *Object, path Path) error {
	vpn := root.Child(VPN, path[0].Name)
	kind, name := path.Last().Kind, path.Last().Name
	switch {
	case kind == VPN:
		for _, k := range []*Kind{Queue, TopicEndpoint, DeliveryPoint} {
			for _, child := range vpn.Children(k) {
				if child.Origin != Temporary {
					return errorf(NotAllowed, "the message VPN still has %s %q; delete that first", k.Noun, child.Name)
				}
			}
		}
	case (kind == ClientProfile || kind == ACLProfile || kind == ClientUsername) && name == DefaultName:
		return errorf(NotAllowed, "the default %s cannot be deleted", kind.Noun)
	}
	for _, ref := range references {
		if ref.to != kind {
			continue
		}
		for _, user := range vpn.Children(ref.from) {
			if ref.by.Of(user) == name {
				return errorf(NotAllowed, "%s %q still uses this %s", ref.from.Noun, user.Name, kind.Noun)
			}
		}
	}
	return nil
}
