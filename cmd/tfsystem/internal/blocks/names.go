package blocks

import (
	"regexp"
	"strconv"
	"strings"
)

// Names holds the names that are taken in a module, as SCOPE.NAME: system_file.motd, var.password, local.hosts.
type Names map[string]bool

// longestName is where a name is cut off, before any number that makes it unique.
const longestName = 48

var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

// Take makes a valid name of the first candidate that is free in a scope. If none is, the first gets a number.
func (n Names) Take(scope string, candidates ...string) string {
	for _, candidate := range candidates {
		if name := identifier(candidate); n.Claim(scope, name) {
			return name
		}
	}
	for number, stem := 2, identifier(candidates[0]); ; number++ {
		if name := stem + "_" + strconv.Itoa(number); n.Claim(scope, name) {
			return name
		}
	}
}

// Claim takes a name as it is, and reports whether it was free.
func (n Names) Claim(scope, name string) bool {
	taken := n[scope+"."+name]
	n[scope+"."+name] = true
	return !taken
}

func identifier(candidate string) string {
	name := strings.Trim(unfitForName.ReplaceAllString(strings.ToLower(candidate), "_"), "_")
	name = strings.TrimRight(name[:min(len(name), longestName)], "_")
	switch {
	case name == "":
		return "this"
	case name[0] <= '9':
		return "_" + name
	}
	return name
}
