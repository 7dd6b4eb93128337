package diskfile

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"

	"sluice/spool/vfs"
)

// Damage is an ErrCorrupt with its place.
type Damage struct {
	// File is empty if what is wrong is that there is none.
	File string
	// Bytes is how far the damage may reach, or zero if that is not known.
	Offset, Bytes int64
	Problem       string
}

func (d *Damage) Error() string { return ErrCorrupt.Error() + ": " + d.Describe() }
func (d *Damage) Unwrap() error { return ErrCorrupt }

// Describe gives the place and the problem.
func (d *Damage) Describe() string {
	switch {
	case d.File == "":
		return d.Problem
	case d.Bytes == 0:
		return fmt.Sprintf("file %s, offset %d: %s", d.File, d.Offset, d.Problem)
	}
	return fmt.Sprintf("file %s, offset %d, %d bytes: %s", d.File, d.Offset, d.Bytes, d.Problem)
}

// Unreadable returns the damage that a failed read is.
func Unreadable(name string, offset, bytes int64, err error) *Damage {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return &Damage{name, offset, bytes, "the disk cannot read it: " + err.Error()}
}

// blockBytes is the unit in which a file system fails to read.
const blockBytes = 4096

// ReadAll reads a file into buf's memory, with zeros for what the disk cannot read.
func ReadAll(fs vfs.FS, name string, buf []byte) (data []byte, unreadable []Damage, err error) {
	file, err := fs.Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, nil, err
	}
	data = slices.Grow(buf[:0], int(size))[:size]
	if _, err := file.ReadAt(data, 0); err == nil {
		return data, nil, nil
	}
	for offset := int64(0); offset < size; offset += blockBytes {
		block := data[offset:min(size, offset+blockBytes)]
		if _, err := file.ReadAt(block, offset); err != nil {
			clear(block)
			if n := len(unreadable); n > 0 && unreadable[n-1].Offset+unreadable[n-1].Bytes == offset {
				unreadable[n-1].Bytes += int64(len(block))
			} else {
				unreadable = append(unreadable, *Unreadable(name, offset, int64(len(block)), err))
			}
		}
	}
	return data, unreadable, nil
}

// SectionOffset returns where a section's content starts in a file, after sections of these sizes.
func SectionOffset(before ...int) int {
	offset := headerBytes + sectionBytes
	for _, size := range before {
		offset += size + sectionBytes
	}
	return offset
}

// PastHeader opens a file whose header is damaged, at its first section.
func PastHeader(fs vfs.FS, name string) (*Reader, error) {
	file, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	size, err := file.Size()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Reader{File: file, Size: size, Offset: headerBytes, name: name}, nil
}

// Seed returns the seed from which Checksum gives sum for data.
func Seed(sum uint32, data []byte) uint32 {
	register := ^sum
	for _, b := range slices.Backward(data) {
		for range 8 {
			if register>>31 != 0 { // only the polynomial can have set that bit
				register = (register^crc32.Castagnoli)<<1 | 1
			} else {
				register <<= 1
			}
		}
		register ^= uint32(b)
	}
	return ^register
}
