// Package diskfile has what all the spool's files share: a header with the
// format version, checksummed sections, and atomic replacement.
//
// A file starts with "SLUICE", two letters for its kind, and the format version
// in four bytes. A section is its length and its CRC-32C, four bytes each, and
// then its content. Integers are little-endian.
package diskfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"sluice/spool/vfs"
)

// Version is the format that this build writes, and the newest that it reads.
const Version = 1

// TempSuffix marks a file that is not complete. One that is left over is garbage.
const TempSuffix = ".tmp"

const (
	magic        = "SLUICE"
	headerBytes  = 12
	sectionBytes = 8
)

var (
	// ErrCorrupt marks data that was once synced and is now damaged or missing.
	ErrCorrupt = errors.New("the spool is damaged")
	// ErrNewerFormat marks a file that a later release wrote.
	ErrNewerFormat = errors.New("the data was written by a newer Sluice")
)

// Corrupt returns an ErrCorrupt that names the place.
func Corrupt(name string, offset int64, problem string) error {
	return &Damage{File: name, Offset: offset, Problem: problem}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum is the CRC-32C of data, continued from seed.
func Checksum(seed uint32, data []byte) uint32 { return crc32.Update(seed, castagnoli, data) }

// Writer fills a file from its start. Errors stick, and Install returns them.
type Writer struct {
	// Offset is the number of bytes written so far.
	Offset int64

	file vfs.File
	out  *bufio.Writer
}

// NewWriter writes the header of a file of that kind.
func NewWriter(file vfs.File, kind string) *Writer {
	w := NewStream(io.NewOffsetWriter(file, 0), kind)
	w.file = file
	return w
}

// NewStream is NewWriter for a file that is sent elsewhere. It ends with Flush.
func NewStream(to io.Writer, kind string) *Writer {
	w := &Writer{out: bufio.NewWriterSize(to, 32<<10)}
	w.Raw(binary.LittleEndian.AppendUint32([]byte(magic+kind), Version))
	return w
}

// Flush passes on what has been written, and returns the first error.
func (w *Writer) Flush() error { return w.out.Flush() }

// Raw writes bytes that carry their own checksum.
func (w *Writer) Raw(data []byte) {
	_, _ = w.out.Write(data)
	w.Offset += int64(len(data))
}

// Section writes one section.
func (w *Writer) Section(data []byte) {
	head := binary.LittleEndian.AppendUint32(nil, uint32(len(data)))
	w.Raw(binary.LittleEndian.AppendUint32(head, Checksum(Checksum(0, head), data)))
	w.Raw(data)
}

// Numbers writes a section of 64-bit integers.
func (w *Writer) Numbers(numbers ...uint64) {
	data := make([]byte, 0, 8*len(numbers))
	for _, n := range numbers {
		data = binary.LittleEndian.AppendUint64(data, n)
	}
	w.Section(data)
}

// Install makes what was written durable, and then the file's final name, so
// that the name never refers to an incomplete file. The file stays open.
func (w *Writer) Install(fs vfs.FS, temp, name string) error {
	err := w.out.Flush()
	if err == nil {
		err = w.file.Sync()
	}
	if err == nil {
		err = fs.Rename(temp, name)
	}
	if err == nil {
		err = fs.SyncDir()
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return nil
}

// Replace atomically replaces the named file with what fill writes.
func Replace(fs vfs.FS, name, kind string, fill func(*Writer)) error {
	file, err := fs.Create(name + TempSuffix)
	if err != nil {
		return err
	}
	w := NewWriter(file, kind)
	fill(w)
	return errors.Join(w.Install(fs, name+TempSuffix, name), file.Close())
}

// Receive atomically replaces the named file with what a NewStream wrote.
func Receive(fs vfs.FS, name string, content io.Reader) error {
	file, err := fs.Create(name + TempSuffix)
	if err != nil {
		return err
	}
	w := &Writer{file: file, out: bufio.NewWriterSize(io.NewOffsetWriter(file, 0), 256<<10)}
	if _, err := io.Copy(w.out, content); err != nil {
		return errors.Join(err, file.Close(), fs.Remove(name+TempSuffix))
	}
	return errors.Join(w.Install(fs, name+TempSuffix, name), file.Close())
}

// Reader reads a file's sections in order.
type Reader struct {
	File vfs.File
	Size int64
	// Offset is where the next section starts.
	Offset int64

	name string
	buf  []byte
}

// Open opens a file and checks its header. The caller closes Reader.File.
func Open(fs vfs.FS, name, kind string) (*Reader, error) {
	file, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	r := &Reader{File: file, name: name}
	if err := r.checkHeader(kind); err != nil {
		_ = file.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) checkHeader(kind string) (err error) {
	if r.Size, err = r.File.Size(); err != nil {
		return err
	}
	head, err := r.read(headerBytes)
	if err != nil {
		return err
	}
	version := binary.LittleEndian.Uint32(head[8:])
	switch {
	case string(head[:8]) != magic+kind || version == 0:
		return Corrupt(r.name, 0, "the header is not that of such a file")
	case version > Version:
		return fmt.Errorf("%w: %s has format %d, and this build reads up to %d", ErrNewerFormat, r.name, version, Version)
	}
	return nil
}

func (r *Reader) read(n int64) ([]byte, error) {
	if n > r.Size-r.Offset || n > math.MaxInt {
		return nil, Corrupt(r.name, r.Offset, "the file ends too early")
	}
	r.buf = slices.Grow(r.buf[:0], int(n))[:n]
	if _, err := r.File.ReadAt(r.buf, r.Offset); err != nil {
		return nil, fmt.Errorf("reading %s: %w", r.name, err)
	}
	r.Offset += n
	return r.buf, nil
}

// Section returns the next section, which is valid until the next call.
func (r *Reader) Section() ([]byte, error) {
	start := r.Offset
	head, err := r.read(sectionBytes)
	if err != nil {
		return nil, err
	}
	seed, want := Checksum(0, head[:4]), binary.LittleEndian.Uint32(head[4:])
	data, err := r.read(int64(binary.LittleEndian.Uint32(head)))
	if err == nil && Checksum(seed, data) != want {
		return nil, Corrupt(r.name, start, "checksum mismatch")
	}
	return data, err
}

// Numbers reads a section that Writer.Numbers wrote.
func (r *Reader) Numbers(numbers ...*uint64) error {
	data, err := r.Section()
	if err != nil {
		return err
	}
	if len(data) != 8*len(numbers) {
		return Corrupt(r.name, r.Offset, "a section has the wrong length")
	}
	for i, n := range numbers {
		*n = binary.LittleEndian.Uint64(data[8*i:])
	}
	return nil
}
