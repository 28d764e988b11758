package broker

import (
	"sync"

	"terraform.local/tfsystem/schemas"
)

// boxCache opens a box once for all the unfinished jobs that carry it, so that
// content for ten thousand hosts is in memory once.
type boxCache[T any] struct {
	mu    sync.Mutex
	items map[boxID]*cachedBox[T]
}

// boxID is all that decides what comes out of a box.
type boxID struct {
	sender, object, data string
	kind                 string
	secrecy              schemas.Secrecy
	amendment            string
}

type cachedBox[T any] struct {
	id      boxID
	holders int

	once  sync.Once
	value *T
	err   error
}

func (s *boxCache[T]) hold(id boxID) *cachedBox[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	item := s.items[id]
	if item == nil {
		if s.items == nil {
			s.items = map[boxID]*cachedBox[T]{}
		}
		item = &cachedBox[T]{id: id}
		s.items[id] = item
	}
	item.holders++
	return item
}

func (s *boxCache[T]) release(item *cachedBox[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if item.holders--; item.holders == 0 {
		delete(s.items, item.id)
	}
}

func (item *cachedBox[T]) get(open func() (*T, error)) (*T, error) {
	item.once.Do(func() { item.value, item.err = open() })
	return item.value, item.err
}
