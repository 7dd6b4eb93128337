package smfbody

import (
	"errors"
	"math"
	"slices"

	"sluice/translate/sdt"
)

// Binary metadata is a count of blocks, a table with each block's type and
// three-byte size, and then the blocks.
const (
	blockSDT       = 0
	tableRowBytes  = 4
	oneBlockHeader = 1 + tableRowBytes

	// MaxMetadataBytes is the most that a message's header fields and user
	// properties may take when encoded.
	MaxMetadataBytes = 1<<24 - 1
)

// fieldsBlock is where binary metadata keeps its map of fields.
type fieldsBlock struct {
	fields sdt.Item
	// row and start are the offsets of the block's row in the table, and of the block.
	row, start int
}

// hasBlockTable reports whether metadata is a table and the blocks that it lists.
func hasBlockTable(metadata []byte) bool {
	if len(metadata) == 0 || tableEnd(metadata) > len(metadata) {
		return false
	}
	size := uint64(tableEnd(metadata))
	for row := 1; row < tableEnd(metadata); row += tableRowBytes {
		size += bigEndian(metadata[row+1 : row+tableRowBytes])
	}
	return size == uint64(len(metadata))
}

func tableEnd(metadata []byte) int { return 1 + int(metadata[0])*tableRowBytes }

// findFields finds the first SDT block that is one map. If there is none, the
// result's fields are null. The only error is sdt.ErrTooDeep.
func findFields(metadata []byte) (fieldsBlock, error) {
	if !hasBlockTable(metadata) {
		return fieldsBlock{}, nil
	}
	start := tableEnd(metadata)
	for row := 1; row < tableEnd(metadata); row += tableRowBytes {
		end := start + int(bigEndian(metadata[row+1:row+tableRowBytes]))
		if metadata[row] == blockSDT {
			if item, err := sdt.Parse(metadata[start:end]); errors.Is(err, sdt.ErrTooDeep) {
				return fieldsBlock{}, err
			} else if item.Type() == sdt.TypeMap {
				return fieldsBlock{item, row, start}, nil
			}
		}
		start = end
	}
	return fieldsBlock{}, nil
}

func putBlockSize(row []byte, size int) {
	row[1], row[2], row[3] = byte(size>>16), byte(size>>8), byte(size)
}

// WithDeath returns a copy of a body, and its summary, whose metadata has the
// keys deadreason and deadfrom, in place of any it had. All other keys, blocks
// and sections are kept. A body whose metadata has no block table, or no room,
// is returned as it is.
func WithDeath(summary, body []byte, reason, from string) (newSummary, newBody []byte) {
	sections, err := Split(summary, body)
	if err != nil {
		return summary, body
	}
	metadata, ok := addDeath(sections.Metadata, reason, from)
	if !ok {
		return summary, body
	}
	if summary == nil {
		sections.Metadata = metadata
		return sections.Join()
	}
	newBody = make([]byte, 0, len(body)-len(sections.Metadata)+len(metadata))
	add := func(kind byte, section []byte) {
		if kind == sectionMetadata && metadata != nil {
			section, metadata = metadata, nil
		}
		newSummary, newBody = appendEntry(newSummary, kind, len(section)), append(newBody, section...)
	}
	_ = walk(summary, body, add) // Split has checked it.
	if metadata != nil {
		add(sectionMetadata, nil)
	}
	return newSummary, newBody
}

func addDeath(metadata []byte, reason, from string) (_ []byte, ok bool) {
	if len(metadata) == 0 {
		metadata = []byte{0}
	}
	old, err := findFields(metadata)
	if err != nil || !hasBlockTable(metadata) {
		return nil, false
	}
	fields, start := sdt.Begin(nil, sdt.TypeMap)
	for key, value := range old.fields.Entries() {
		if string(key) != keyDeadReason && string(key) != keyDeadFrom {
			fields = append(sdt.AppendString(fields, key), value.Raw()...)
		}
	}
	fields = sdt.AppendString(sdt.AppendString(fields, keyDeadReason), reason)
	fields = sdt.End(sdt.AppendString(sdt.AppendString(fields, keyDeadFrom), from), start)

	switch {
	case len(fields) > MaxMetadataBytes:
		return nil, false
	case old.fields.Type() == sdt.TypeMap:
		metadata = slices.Concat(metadata[:old.start], fields, metadata[old.start+len(old.fields.Raw()):])
	case metadata[0] < math.MaxUint8:
		old.row = tableEnd(metadata)
		metadata = slices.Concat(metadata[:old.row], []byte{blockSDT, 0, 0, 0}, metadata[old.row:], fields)
		metadata[0]++
	default:
		return nil, false
	}
	putBlockSize(metadata[old.row:], len(fields))
	return metadata, true
}
