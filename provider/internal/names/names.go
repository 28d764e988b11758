// Package names has the operations on lists of names, mostly of hosts, that the standard library lacks.
package names

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Filter returns a copy with the names that are wanted.
func Filter(all []string, wanted func(name string) bool) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !wanted(name) })
}

// Set is true for each name.
func Set(all []string) map[string]bool {
	set := make(map[string]bool, len(all))
	for _, name := range all {
		set[name] = true
	}
	return set
}

// Sorted lists the keys of a map in order.
func Sorted[V any](byName map[string]V) []string { return slices.Sorted(maps.Keys(byName)) }

// Abbreviate spells out the first few names, and counts the rest.
func Abbreviate(all []string, few int) string {
	if len(all) <= few {
		return strings.Join(all, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(all[:few], ", "), len(all)-few)
}
