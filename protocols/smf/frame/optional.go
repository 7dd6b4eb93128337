package frame

// Optional is a parameter for which zero and absent differ on the wire.
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some returns a parameter that is present.
func Some[T any](value T) Optional[T] { return Optional[T]{value, true} }

// Or returns the value, or fallback if the parameter is absent.
func (o Optional[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}
