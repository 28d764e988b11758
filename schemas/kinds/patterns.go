package kinds

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"terraform.local/tfsystem/schemas"
)

const patternsDoc = "[Patterns](../guides/trees.md#patterns), such as `*.log` or `docs/**/*.png`, "

// PathPattern matches entries beneath a directory, much as a line of .gitignore does: without a slash in its
// middle or at its start it matches a name at any depth, and otherwise the whole path from the directory.
type PathPattern string

// Split returns the pattern without its outer slashes.
func (p PathPattern) Split() (glob string, anchored bool) {
	glob = strings.TrimRight(string(p), "/")
	return strings.TrimPrefix(path.Clean(glob), "/"), strings.Contains(glob, "/")
}

// IsLiteral reports whether it has no wildcards, so that every program reads it alike.
func (p PathPattern) IsLiteral() bool { return !strings.ContainsAny(string(p), `*?[]{}\`) }

func (p PathPattern) Check() error {
	const longest, mostAlternatives = 1024, 4 // Each pair of braces multiplies the work.
	switch glob, _ := p.Split(); {
	case len(p) > longest || strings.Count(glob, "{") > mostAlternatives:
		return fmt.Errorf("has a pattern past the limit of %d bytes and %d pairs of braces", longest, mostAlternatives)
	case strings.HasPrefix(string(p), "!"):
		return fmt.Errorf(`cannot negate a pattern, as in %q; if the name starts with "!", put a backslash before it`, p)
	case string(p) != strings.TrimSpace(string(p)):
		return fmt.Errorf(`has white space around the pattern %q; trim it, or write a space as "[ ]"`, p)
	case glob == "." || glob == "" || slices.Contains(strings.Split(string(p), "/"), "..") || !doublestar.ValidatePattern(glob):
		return fmt.Errorf("must have patterns for what lies beneath path, in which *, **, ?, [a-z] and {a,b} are wildcards, not %q", p)
	}
	return schemas.CheckText(p)
}

// PathPatterns select entries beneath a directory, each with all beneath it.
type PathPatterns []PathPattern

// Cover reports whether a pattern matches a clean relative path, or a directory above it.
func (patterns PathPatterns) Cover(name string) bool {
	for _, pattern := range patterns {
		glob, anchored := pattern.Split()
		for at := name; at != "."; at = path.Dir(at) {
			subject := at
			if !anchored {
				subject = path.Base(at)
			}
			if doublestar.MatchUnvalidated(glob, subject) {
				return true
			}
		}
	}
	return false
}
