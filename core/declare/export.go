package declare

import "sluice/core/config"

// Export returns the shortest declaration of o, which is at path, and of all that
// operators made below it. Without secrets, those that are set are named in Kept.
func Export(path Path, o *config.Object, secrets bool) []Object {
	if o.Origin != config.ByOperator {
		return nil
	}
	declared, byDefault := Object{Path: path, Attributes: config.Values{}}, defaultsOf(path, o)
	for _, a := range o.Kind.Attributes {
		switch value := o.Value(a); {
		case value == byDefault(a):
		case a.WriteOnly && !secrets:
			declared.Kept = append(declared.Kept, a.Name)
		case a.IsPassword():
			declared.Hashes = map[string]config.Hash{a.Name: config.Hash(value.(string))}
		default:
			declared.Attributes[a.Name] = value
		}
	}
	if path.isDefaultVPN() { // which would keep those that are left out
		for _, service := range config.Services {
			declared.Attributes[service.Port.Name] = service.Port.Of(o)
		}
	}
	all := []Object{declared}
	for _, kind := range o.Kind.Children {
		for _, child := range o.Children(kind) {
			all = append(all, Export(path.Child(kind, child.Name), child, secrets)...)
		}
	}
	return all
}
