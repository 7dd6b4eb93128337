package core

import (
	"hash/maphash"
	"iter"
	"math/bits"
)

// sieve is a Bloom filter of names. It fits the processor's cache where their map does
// not, so that looking for a name that is absent need not wait for memory.
type sieve struct {
	words []uint64
	// room is how many more names it takes before it lets too many others pass.
	room int
}

// namesPerWord lets about one absent name in twenty pass a full sieve.
const namesPerWord = 8

var sieveSeed = maphash.MakeSeed()

// newSieve returns one of so many names, with room for at least half as many again.
func newSieve(names iter.Seq[string], count int) sieve {
	words := 1 << bits.Len(uint(count*3/2/namesPerWord))
	s := sieve{words: make([]uint64, words), room: words * namesPerWord}
	for name := range names {
		s.add(name)
	}
	return s
}

func (s *sieve) place(name string) (word *uint64, mask uint64) {
	h := maphash.String(sieveSeed, name)
	return &s.words[h&uint64(len(s.words)-1)], 1<<(h>>58) | 1<<(h>>52&63) | 1<<(h>>46&63)
}

func (s *sieve) add(name string) {
	word, mask := s.place(name)
	*word |= mask
	s.room--
}

// excludes reports whether a name was certainly never added. An empty sieve knows nothing.
func (s *sieve) excludes(name string) bool {
	if s.words == nil {
		return false
	}
	word, mask := s.place(name)
	return *word&mask != mask
}
