package payoncetest

import (
	"iter"
	"slices"
	"sort"
)

// idChunkSize bounds how many IDs one change to an idSet moves.
const idChunkSize = 512

// idSet is an ordered set of IDs, kept as a sorted run of non-empty chunks.
type idSet struct {
	chunks [][]string
}

// locate returns the place where id is or belongs. The set must not be empty.
func (s *idSet) locate(id string) (chunk, offset int) {
	chunk = sort.Search(len(s.chunks)-1, func(i int) bool { return s.chunks[i+1][0] > id })
	offset, _ = slices.BinarySearch(s.chunks[chunk], id)
	return chunk, offset
}

// add adds an ID that is not in the set.
func (s *idSet) add(id string) {
	if len(s.chunks) == 0 {
		s.chunks = append(s.chunks, []string{id})
		return
	}
	c, i := s.locate(id)
	s.chunks[c] = slices.Insert(s.chunks[c], i, id)
	if ids := s.chunks[c]; len(ids) > idChunkSize {
		half := len(ids) / 2
		s.chunks = slices.Replace(s.chunks, c, c+1, ids[:half], slices.Clone(ids[half:]))
	}
}

// remove removes an ID that is in the set.
func (s *idSet) remove(id string) {
	c, i := s.locate(id)
	s.chunks[c] = slices.Delete(s.chunks[c], i, i+1)
	if len(s.chunks[c]) == 0 {
		s.chunks = slices.Delete(s.chunks, c, c+1)
	}
}

// after yields the IDs greater than bound, in order.
func (s *idSet) after(bound string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if len(s.chunks) == 0 {
			return
		}
		c, i := s.locate(bound)
		for _, ids := range s.chunks[c:] {
			for _, id := range ids[i:] {
				if id != bound && !yield(id) {
					return
				}
			}
			i = 0
		}
	}
}
