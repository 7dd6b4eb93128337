package config

// The rules in this file span attributes or objects.

// checkPut checks a configuration in which the object at path was just written.
func checkPut(root *Object, path Path, created bool) error {
	vpn := root.Child(VPN, path[0].Name)
	o, err := root.Find(path)
	if err != nil {
		return err
	}
	switch o.Kind {
	case VPN:
		return checkPorts(root, o)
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
	if setting, ok := profileSettings[o.Kind]; ok {
		_, err = vpn.Find(At(ClientProfile, setting.Of(o)))
	}
	return err
}

var profileSettings = map[*Kind]Setting[string]{ClientUsername: UsernameProfile, DeliveryPoint: DeliveryPointProfile}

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
	case (kind == ClientProfile || kind == ClientUsername) && name == DefaultName:
		return errorf(NotAllowed, "the default %s cannot be deleted", kind.Noun)
	case kind == ClientProfile:
		for _, k := range VPN.Children {
			for _, user := range vpn.Children(k) {
				if setting, ok := profileSettings[k]; ok && setting.Of(user) == name {
					return errorf(NotAllowed, "%s %q still uses this client profile", k.Noun, user.Name)
				}
			}
		}
	}
	return nil
}
