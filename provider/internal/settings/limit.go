package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// LimitVariable narrows the provider's limit.
const LimitVariable = "TFSYSTEM_LIMIT"

// A selection is hosts, groups and patterns, less those that start with "!".
type selection struct {
	entries        []string
	chosen, barred matcher
}

type matcher struct {
	names    map[string]bool
	patterns []string
}

// matches goes by a host as it is written, and by its name without user and port.
func (m matcher) matches(host string) bool {
	endpoint, _ := schemas.ParseEndpoint(host) // One that does not parse has only its own spelling.
	name := cmp.Or(endpoint.Name, host)
	return m.names[host] || m.names[name] || slices.ContainsFunc(m.patterns, func(pattern string) bool {
		whole, _ := path.Match(pattern, host) // A pattern that is malformed matches nothing, which SetLimit refuses.
		bare, _ := path.Match(pattern, name)
		return whole || bare
	})
}

func (s selection) has(host string) bool {
	return (s.chosen.names == nil || s.chosen.matches(host)) && !s.barred.matches(host)
}

// SplitHosts reads a list as it is typed on a command line.
func SplitHosts(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func (s *Settings) newSelection(entries []string) selection {
	all := selection{entries: entries}
	for _, entry := range entries {
		entry, barred := strings.CutPrefix(entry, "!")
		m := &all.chosen
		if barred {
			m = &all.barred
		}
		if m.names == nil {
			m.names = map[string]bool{}
		}
		m.names[entry] = true
		if strings.HasPrefix(entry, "@") {
			members, _ := s.Members([]string{entry}) // The group may be another provider block's.
			maps.Copy(m.names, lists.Set(members))
		} else if isPattern(entry) {
			m.patterns = append(m.patterns, entry)
		}
	}
	return all
}

func isPattern(entry string) bool { return strings.ContainsAny(entry, "*?[") }

// Named lists the hosts that the provider block has: in its groups, in its inventory, or as its host.
func (s *Settings) Named() (hosts []string) {
	for _, group := range s.Groups() {
		hosts = append(hosts, lists.Except(s.groups[group], func(name string) bool { return strings.HasPrefix(name, "@") })...)
	}
	hosts = append(hosts, lists.Keys(s.inventory)...)
	if host := s.DefaultHost.ValueString(); host != "" {
		hosts = append(hosts, host)
	}
	return lists.Unique(hosts)
}

// SetLimit joins the provider's limit with one that was typed. A resource may name a host that the provider block lacks,
// and Terraform never shows all resources at once. So elsewhere lists what else may be the name of a host or a group.
func (s *Settings) SetLimit(typed string, elsewhere func() []string) error {
	if s.LimitUnknown {
		return nil // No host is read until it is known.
	}
	for _, entries := range [][]string{s.writtenLimit, SplitHosts(typed)} {
		if len(entries) > 0 {
			s.limits = append(s.limits, s.newSelection(entries))
		}
	}
	if s.writtenLimit != nil && len(s.writtenLimit) == 0 || typed != "" && len(SplitHosts(typed)) == 0 {
		return errors.New("limit is empty, and so matches no host; for all hosts, leave it unset")
	}
	if s.limits == nil {
		return nil
	}
	named := s.Named()
	anyHost := func(match func(string) bool) bool {
		return slices.ContainsFunc(named, match) || slices.ContainsFunc(elsewhere(), match)
	}
	for _, limit := range s.limits {
		for _, entry := range limit.entries {
			entry = strings.TrimPrefix(entry, "!")
			if _, err := s.Members([]string{entry}); errors.Is(err, ErrUnknown) {
				return fmt.Errorf("limit: the members of %s must be known during the plan", entry)
			}
			if !anyHost(s.newSelection([]string{entry}).has) {
				return fmt.Errorf("limit: %q matches no host; correct it or, if the host's name is computed, list that in one of the provider's groups", entry)
			}
		}
	}
	if !anyHost(s.Reaches) {
		return fmt.Errorf("limit: %q matches no host", s.Limit())
	}
	return nil
}

// Reaches reports whether a host is within the limit.
func (s *Settings) Reaches(host string) bool {
	return !slices.ContainsFunc(s.limits, func(limit selection) bool { return !limit.has(host) })
}

// Matcher is Reaches for those hosts that a typed list has too. An empty one has all.
func (s *Settings) Matcher(typed string) func(host string) bool {
	chosen := s.newSelection(SplitHosts(typed))
	return func(host string) bool { return chosen.has(host) && s.Reaches(host) }
}

// Limit is for people. It is empty if there is none.
func (s *Settings) Limit() string {
	return strings.Join(lists.Map(s.limits, func(limit selection) string { return strings.Join(limit.entries, ",") }), " and ")
}

// Select is Members for a command line, which also takes patterns for the Named hosts, and "!". It keeps to the limit.
func (s *Settings) Select(entries []string) ([]string, error) {
	var hosts []string
	for _, entry := range entries {
		_, err := schemas.ParseEndpoint(entry)
		switch matched := lists.Filter(s.Named(), s.newSelection([]string{entry}).has); {
		case strings.HasPrefix(entry, "!"):
		case strings.HasPrefix(entry, "@"):
			hosts = append(hosts, entry)
		case err == nil && !strings.ContainsAny(entry, "*?"):
			hosts = append(hosts, entry)
		case !isPattern(entry):
			return nil, err
		case len(matched) == 0:
			return nil, fmt.Errorf("%q matches no host of the provider's groups and inventory", entry)
		default:
			hosts = append(hosts, matched...)
		}
	}
	members, err := s.Members(hosts)
	barred := s.newSelection(entries).barred
	return lists.Filter(members, func(name string) bool { return !barred.matches(name) && s.Reaches(name) }), err
}

// SelectAmong is Select that chooses among the given hosts, and without entries takes them all.
func (s *Settings) SelectAmong(entries, hosts []string) (chosen, unmatched []string) {
	all, given := s.newSelection(entries), lists.Set(hosts)
	unmatched = lists.Except(entries, func(entry string) bool {
		return given[entry] || strings.HasPrefix(entry, "!") || slices.ContainsFunc(hosts, s.newSelection([]string{entry}).has)
	})
	return lists.Filter(hosts, func(name string) bool { return all.has(name) && s.Reaches(name) }), unmatched
}
