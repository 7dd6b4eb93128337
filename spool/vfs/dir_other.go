//go:build unix && !linux && !darwin

package vfs

import "errors"

func (file) allocate(_, _ int64) error { return errors.ErrUnsupported }
