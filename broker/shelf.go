package broker

import (
	"sync"

	"terraform.local/tfsystem/schemas"
)

// shelf opens a box once for all the unfinished jobs that carry it, so that
// content for ten thousand hosts is in memory once.
type shelf[T any] struct {
	mu    sync.Mutex
	items map[boxID]*shelved[T]
}

// boxID is all that decides what comes out of a box.
type boxID struct {
	sender, object, data string
	kind                 string
	secrecy              schemas.Secrecy
	amendment            string
}

type shelved[T any] struct {
	id      boxID
	holders int

	once  sync.Once
	value *T
	err   error
}

func (s *shelf[T]) hold(id boxID) *shelved[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	item := s.items[id]
	if item == nil {
		if s.items == nil {
			s.items = map[boxID]*shelved[T]{}
		}
		item = &shelved[T]{id: id}
		s.items[id] = item
	}
	item.holders++
	return item
}

func (s *shelf[T]) release(item *shelved[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if item.holders--; item.holders == 0 {
		delete(s.items, item.id)
	}
}

func (item *shelved[T]) get(open func() (*T, error)) (*T, error) {
	item.once.Do(func() { item.value, item.err = open() })
	return item.value, item.err
}
