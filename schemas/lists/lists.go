// Package lists has the operations on lists of names that the standard library lacks. None changes its arguments.
package lists

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Filter returns the names that are wanted.
func Filter(all []string, wanted func(name string) bool) []string {
	return Except(all, func(name string) bool { return !wanted(name) })
}

// Except returns the names that are not unwanted.
func Except(all []string, unwanted func(name string) bool) []string {
	return slices.DeleteFunc(slices.Clone(all), unwanted)
}

// Without returns the names that are not among others, in their order and once each.
func Without[Name ~string](all, others []Name) (rest []Name) {
	seen := Set(others)
	for _, name := range all {
		if !seen[name] {
			seen[name] = true
			rest = append(rest, name)
		}
	}
	return rest
}

// Unique drops repeats, and keeps the order.
func Unique(all []string) []string { return Without(all, nil) }

// Sorted drops repeats, and sorts.
func Sorted(all []string) []string { return slices.Compact(slices.Sorted(slices.Values(all))) }

// Keys lists those of a map in order.
func Keys[V any](byName map[string]V) []string { return slices.Sorted(maps.Keys(byName)) }

// Set is true for each name. It is never nil.
func Set[Name ~string](all []Name) map[Name]bool {
	set := make(map[Name]bool, len(all))
	for _, name := range all {
		set[name] = true
	}
	return set
}

// Map returns the name of each item.
func Map[T any](items []T, nameOf func(T) string) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = nameOf(item)
	}
	return all
}

// Abbreviate spells out the first few names, and counts the rest.
func Abbreviate(all []string, separator string, few int) string {
	if len(all) <= few {
		return strings.Join(all, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(all[:few], separator), len(all)-few)
}
