package frame

import (
	"errors"
	"fmt"
)

// What decoding can end in. ErrDrop and ErrRefuse are returned as they are,
// after everything that is known has been decoded, and the connection goes on.
// The others are wrapped with a detail, and end the connection.
var (
	// ErrDrop is an unknown item whose sender asks that the frame be ignored.
	ErrDrop = errors.New("frame with an unknown item, to be dropped")
	// ErrRefuse is an unknown item whose sender asks for an error in answer.
	ErrRefuse = errors.New("frame with an unknown item, to be refused")
	// ErrMalformed is a length, version or value that cannot be.
	ErrMalformed = errors.New("malformed frame")
	// ErrTooLarge is a frame or a value past its limit.
	ErrTooLarge = errors.New("frame too large")
)

// Fatal reports whether err, from Size or a Decode method, ends the connection.
func Fatal(err error) bool {
	return err != nil && !errors.Is(err, ErrDrop) && !errors.Is(err, ErrRefuse)
}

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}
