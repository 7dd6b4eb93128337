package main

import (
	"errors"
	"os"
	"runtime/debug"
	"strings"

	"github.com/docker/go-units"

	"sluice"
)

// programBytes is about what the program's code takes, which the runtime does not count.
const programBytes = 24 << 20

// limitRuntime has the garbage collector keep the process within the broker's
// memory, unless GOMEMLIMIT has told it otherwise. Its limit is a soft one, and
// so is set somewhat lower.
func limitRuntime(opts *sluice.Options) {
	opts.MemoryLimit = opts.Memory()
	if os.Getenv("GOMEMLIMIT") == "" && opts.MemoryLimit >= sluice.MinMemoryLimit {
		debug.SetMemoryLimit(opts.MemoryLimit/8*7 - programBytes)
	}
}

// sizeFlag is a number of bytes, in which every unit is a power of 1,024.
type sizeFlag struct{ bytes *int64 }

func (f sizeFlag) Type() string   { return "size" }
func (f sizeFlag) String() string { return "" }

func (f sizeFlag) Set(text string) (err error) {
	if text = strings.TrimSpace(text); strings.HasSuffix(text, "i") { // as Kubernetes spells it
		text += "B"
	}
	if *f.bytes, err = units.RAMInBytes(text); err != nil {
		return errors.New("want a size such as 256MiB or 4GiB")
	}
	return nil
}
