// Package revision writes the revision attribute, and reads it in lists of triggers.
//
// A revision tells other resources when each host last changed:
//
//	rev1:LINEAGE:STAMP:SELECTORS[:STAMP=HOSTS]...[:deferred]
//
// A stamp counts a host's changes, and the first is that of most members. Only the other members are listed, so it stays short.
// SELECTORS are the entries of hosts, groups unexpanded. Names are written as tags: short digests, with nothing between them.
package revision

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas/lists"
)

const (
	prefix = "rev1"
	// unfinishedPrefix starts the revision of a create that failed. The resource's id follows, since a retry gets no private state.
	unfinishedPrefix = "unfinished:"
	deferredSuffix   = ":deferred"
	tagLength        = 8
)

// Digest is a short hash that fits in a revision.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

func tag(name string) string { return Digest(name)[:tagLength] }

func tags(hosts []string) string { return strings.Join(lists.Sorted(lists.Map(hosts, tag)), "") }

func splitTags(text string) (all []string) {
	for ; len(text) >= tagLength; text = text[tagLength:] {
		all = append(all, text[:tagLength])
	}
	return all
}

// SelectorsTag is the same for lists that have the same hosts and groups, in any order.
func SelectorsTag(selectors []string) string { return tag(tags(selectors)) }

// Of is the revision of a resource.
func Of(state *privatestate.State, selectors []string, deferred bool) string {
	if state.Unfinished {
		return unfinishedPrefix + state.ID
	}
	byStamp := map[int][]string{}
	for name, host := range state.Hosts {
		if stamp := max(host.Stamp, host.Promised); !host.HasLeft() {
			byStamp[stamp] = append(byStamp[stamp], name)
		}
	}
	stamps, usual := slices.Sorted(maps.Keys(byStamp)), 0
	for _, stamp := range stamps {
		if len(byStamp[stamp]) > len(byStamp[usual]) {
			usual = stamp
		}
	}
	fields := []string{prefix, state.Lineage(), strconv.Itoa(usual), tags(selectors)}
	for _, stamp := range stamps {
		if stamp != usual {
			fields = append(fields, fmt.Sprintf("%d=%s", stamp, tags(byStamp[stamp])))
		}
	}
	if deferred {
		return strings.Join(fields, ":") + deferredSuffix
	}
	return strings.Join(fields, ":")
}

// IsDeferred reports whether a value is the revision of a deferred resource, and so counts changes that are still to come.
func IsDeferred(value string) bool { return Is(value) && strings.HasSuffix(value, deferredSuffix) }

// Is tells a revision from the other values in a list of triggers.
func Is(value string) bool { return strings.HasPrefix(value, prefix+":") }

// Origin cuts a revision down to the part that lasts as long as its resource. Other values stay whole.
func Origin(value string) string {
	if fields := strings.SplitN(value, ":", 3); len(fields) == 3 && fields[0] == prefix {
		return fields[1]
	}
	return value
}

// Resource returns the lineage of a revision's resource or, if its create failed, its id.
func Resource(revision string) (id string, unfinished bool) {
	return strings.CutPrefix(Origin(revision), unfinishedPrefix)
}

// readTrigger returns one value of a list such as restart_on, as each host sees it. A revision changes only on the hosts that
// changed. Any other value changes on all of members, as does the revision of a resource that shares no host with them.
func readTrigger(value string, members []string, s *settings.Settings) func(host string) string {
	var covered map[string]bool
	if IsDeferred(value) {
		value = strings.TrimSuffix(value, deferredSuffix)
	}
	fields := strings.Split(value, ":")
	if Is(value) && len(fields) >= 4 {
		covered = selected(splitTags(fields[3]), members, s)
	}
	if len(covered) == 0 {
		plain := Digest(value)
		return func(string) string { return plain }
	}
	lineage, usual, unusual := fields[1], fields[2], map[string]string{}
	for _, field := range fields[4:] {
		stamp, hosts, _ := strings.Cut(field, "=")
		for _, host := range splitTags(hosts) {
			unusual[host] = stamp
		}
	}
	return func(host string) string {
		if !covered[host] {
			return ""
		}
		if len(unusual) > 0 {
			if stamp, listed := unusual[tag(host)]; listed {
				return lineage + stamp
			}
		}
		return lineage + usual
	}
}

// selected finds the members that the tagged hosts and groups cover.
func selected(selectorTags, members []string, s *settings.Settings) map[string]bool {
	wanted, inGroup := lists.Set(selectorTags), map[string]bool{}
	for _, group := range s.Groups() {
		if wanted[tag("@"+group)] {
			hosts, _ := s.Members([]string{"@" + group}) // The resource that names the group reports its faults.
			maps.Copy(inGroup, lists.Set(hosts))
		}
	}
	return lists.Set(lists.Filter(members, func(name string) bool { return inGroup[name] || wanted[tag(name)] }))
}

// Stamper returns the function that gives a host one digest for each list of triggers. That changes when the list fires on the host.
func Stamper(lists [][]string, members []string, s *settings.Settings) func(host string) []string {
	triggers := make([][]func(string) string, len(lists))
	for n, list := range lists {
		for _, value := range list {
			triggers[n] = append(triggers[n], readTrigger(value, members, s))
		}
	}
	return func(host string) []string {
		stamps := make([]string, len(triggers))
		for n, list := range triggers {
			var seen strings.Builder
			for _, trigger := range list {
				if token := trigger(host); token != "" { // So another host's resource can join the list unnoticed.
					seen.WriteString(token + "\n")
				}
			}
			if len(list) > 0 {
				stamps[n] = Digest(seen.String())
			}
		}
		return stamps
	}
}

// Changed finds the members on which the resource of any revision in a list has changed something since it entered the state.
func Changed(list, members []string, s *settings.Settings) map[string]bool {
	changed := map[string]bool{}
	for _, value := range list {
		fields := strings.Split(value, ":")
		if !Is(value) || len(fields) < 4 || len(fields) == 4 && fields[2] == "0" {
			continue
		}
		trigger, untouched := readTrigger(value, members, s), fields[1]+"0"
		for _, name := range members {
			if token := trigger(name); token != "" && token != untouched {
				changed[name] = true
			}
		}
	}
	return changed
}

// Flatten makes a list of triggers of a known value of any type. Revisions stay whole, wherever they are in it.
func Flatten(value tftypes.Value) []string { return flatten(value, "") }

func flatten(value tftypes.Value, at string) (list []string) {
	var (
		text     string
		number   big.Float
		elements []tftypes.Value
		fields   map[string]tftypes.Value
	)
	switch {
	case value.IsNull() && at == "":
	case value.IsNull():
		list = []string{at}
	case value.As(&text) == nil && Is(text):
		list = []string{text}
	case value.As(&text) == nil:
		list = []string{at + "=" + text}
	case value.As(&number) == nil:
		list = []string{at + "=" + number.Text('g', -1)}
	case value.As(&elements) == nil:
		for _, element := range elements {
			inner := flatten(element, at+"[]")
			list = append(list, inner...)
			if len(inner) > 0 && !element.Type().Equal(tftypes.String) && !slices.ContainsFunc(inner, Is) {
				list = append(list, at+";") // So a value that moves to the next inner list is a change.
			}
		}
	case value.As(&fields) == nil:
		for _, name := range lists.Keys(fields) {
			list = append(list, flatten(fields[name], at+strconv.Quote(name))...)
		}
	default:
		list = []string{at + "=" + strconv.FormatBool(tfvalue.As[bool](value))}
	}
	return list
}
