package core

import (
	"hash/maphash"
	"math/bits"
	"reflect"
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

// newSieve returns an empty one with room for so many names, and at least half as many again.
func newSieve(count int) sieve {
	words := 1 << bits.Len(uint(count*3/2/namesPerWord))
	return sieve{words: make([]uint64, words), room: words * namesPerWord}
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

// nameSieve keeps a sieve of a map's keys, and of some that have been removed. A full one
// is replaced in steps, since going through a million keys would stop routing for 0.2 s.
type nameSieve struct {
	sieve
	next sieve
	// rest are the keys that next may lack. Unlike a pulled iterator, this one can be abandoned.
	rest *reflect.MapIter
}

// keysPerStep has the next sieve ready before its map has grown by a fifteenth.
const keysPerStep = 16

// added follows the addition of a name to keys, a map that then has count of them.
func (s *nameSieve) added(name string, keys any, count int) {
	if s.words != nil {
		s.add(name)
	}
	if s.rest == nil {
		if s.room > 0 {
			return
		}
		s.next, s.rest = newSieve(count), reflect.ValueOf(keys).MapRange()
	}
	s.next.add(name) // an iteration need not reach a key that is newer than itself
	for range keysPerStep {
		if !s.rest.Next() {
			*s = nameSieve{sieve: s.next}
			return
		}
		s.next.add(s.rest.Key().String())
	}
}
