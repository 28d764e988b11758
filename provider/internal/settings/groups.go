package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// ErrUnknown says that the members of a group are known only after apply.
var ErrUnknown = errors.New("the members are not known yet")

// Groups lists their names, without the "@".
func (s *Settings) Groups() []string { return lists.Keys(s.groups) }

// Members expands the groups in a list of hosts. Each host comes once, in the
// order written, and those that are gone not at all.
func (s *Settings) Members(hosts []string) ([]string, error) {
	walk := expansion{settings: s, seen: map[string]bool{}}
	err := walk.add(hosts, nil)
	return walk.members, err
}

type expansion struct {
	settings *Settings
	seen     map[string]bool
	members  []string
}

func (e *expansion) add(hosts, within []string) error {
	for _, name := range hosts {
		if slices.Contains(within, name) {
			return fmt.Errorf("the group %s contains itself, through %s", name, strings.Join(within, ", "))
		}
		if e.seen[name] {
			continue
		}
		e.seen[name] = true
		if strings.HasPrefix(name, "@") {
			if err := e.addGroup(name, within); err != nil {
				return err
			}
		} else if !e.settings.Host(name).Gone {
			e.members = append(e.members, name)
		}
		if len(e.members) > schemas.MaxHosts {
			return errors.New("names more than the limit of 100,000 hosts; split it over several resources")
		}
	}
	return nil
}

func (e *expansion) addGroup(name string, within []string) error {
	if e.settings.allGroupsUnknown || e.settings.unknownGroups[name[1:]] {
		return ErrUnknown
	}
	group, defined := e.settings.groups[name[1:]]
	if !defined {
		return fmt.Errorf("there is no group %q in the provider's groups, which are %q", name[1:], e.settings.Groups())
	}
	return e.add(group, append(within, name))
}

func (s *Settings) checkGroups() error {
	for name, members := range s.groups {
		if s.unknownGroups[name] {
			continue
		}
		for _, member := range members {
			if err := check.HostOrGroup(member); err != nil {
				return fmt.Errorf("groups: %s: %w", name, err)
			}
		}
	}
	return nil
}
