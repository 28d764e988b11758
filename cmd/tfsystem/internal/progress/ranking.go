package progress

import "slices"

// A ranking keeps the first few of many items, in the order of compare. Equal ones stay as they came.
type ranking[T any] struct {
	limit   int
	compare func(a, b T) int
	first   []T
}

func (r *ranking[T]) offer(item T) {
	at := len(r.first)
	for at > 0 && r.compare(item, r.first[at-1]) < 0 {
		at--
	}
	if at < r.limit {
		r.first = slices.Insert(r.first[:min(len(r.first), r.limit-1)], at, item)
	}
}
