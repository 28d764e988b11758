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

// Take makes a valid name of the first wish that is free in a scope. If none is, the first gets a number.
func (n Names) Take(scope string, wishes ...string) string {
	for _, wish := range wishes {
		if name := identifier(wish); n.Claim(scope, name) {
			return name
		}
	}
	for number, stem := 2, identifier(wishes[0]); ; number++ {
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

func identifier(wish string) string {
	name := strings.Trim(unfitForName.ReplaceAllString(strings.ToLower(wish), "_"), "_")
	switch name = strings.TrimRight(name[:min(len(name), longestName)], "_"); {
	case name == "":
		return "this"
	case name[0] <= '9':
		return "_" + name
	}
	return name
}
