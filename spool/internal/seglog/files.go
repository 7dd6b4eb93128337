package seglog

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"sluice/spool/internal/diskfile"
)

// parseName undoes segmentName.
func parseName(name string) (base uint64, suffix string, ok bool) {
	suffix = path.Ext(name)
	base, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 16, 64)
	return base, suffix, err == nil && name == segmentName(base, suffix) && slices.Contains([]string{logSuffix, packSuffix, spareSuffix}, suffix)
}

// Owns reports whether the log gives its files such names, finished or not.
func Owns(name string) bool {
	name = strings.TrimSuffix(name, diskfile.TempSuffix)
	_, _, ok := parseName(name)
	_, part := baseOf(name, partSuffix)
	return ok || part
}

// SpareBytes returns how much can be appended into dead segments' files.
func (l *Log) SpareBytes() int64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return int64(len(l.spares)) * l.segmentBytes
}
