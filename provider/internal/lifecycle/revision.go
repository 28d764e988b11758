package lifecycle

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

	"terraform.local/tfsystem/provider/internal/settings"
)

// A revision tells other resources when each host last changed:
//
//	rev1:LINEAGE:STAMP:SELECTORS[:STAMP=HOSTS]...
//
// SELECTORS are the entries of hosts, groups unexpanded, and the first STAMP is
// that of most members. Only the other members are listed, so it stays short.
// Names are written as tags, with nothing between them.
const (
	revisionPrefix = "rev1"
	tagLength      = 8
)

func tag(name string) string { return fingerprint(name)[:tagLength] }

func fingerprint(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

func tags(names []string) string {
	all := make([]string, len(names))
	for i, name := range names {
		all[i] = tag(name)
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), "")
}

func splitTags(text string) (all []string) {
	for ; len(text) >= tagLength; text = text[tagLength:] {
		all = append(all, text[:tagLength])
	}
	return all
}

func (l *ledger) revision(selectors []string) string {
	if l.Unfinished {
		return unfinishedPrefix + l.ID
	}
	byStamp := map[int][]string{}
	for name, host := range l.Hosts {
		if !host.Left() {
			byStamp[host.Stamp] = append(byStamp[host.Stamp], name)
		}
	}
	stamps, usual := slices.Sorted(maps.Keys(byStamp)), 0
	for _, stamp := range stamps {
		if len(byStamp[stamp]) > len(byStamp[usual]) {
			usual = stamp
		}
	}
	fields := []string{revisionPrefix, l.lineage(), strconv.Itoa(usual), tags(selectors)}
	for _, stamp := range stamps {
		if stamp != usual {
			fields = append(fields, fmt.Sprintf("%d=%s", stamp, tags(byStamp[stamp])))
		}
	}
	return strings.Join(fields, ":")
}

// trigger is one value of a list such as restart_on, as each host sees it.
type trigger func(host string) string

// readTrigger makes a revision fire on the hosts that changed. Any other value
// fires on all of members, as does the revision of a resource that shares no host with them.
func readTrigger(value string, members []string, s *settings.Settings) trigger {
	plain := fingerprint(value)
	fields := strings.Split(value, ":")
	if len(fields) < 4 || fields[0] != revisionPrefix {
		return func(string) string { return plain }
	}
	salt, usual := fields[1], fields[2]
	covered := selected(splitTags(fields[3]), members, s)
	if len(covered) == 0 {
		return func(string) string { return plain }
	}
	unusual := map[string]string{}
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
				return salt + stamp
			}
		}
		return salt + usual
	}
}

// origin cuts a revision down to the part that lasts as long as its resource.
func origin(value string) string {
	if fields := strings.SplitN(value, ":", 3); len(fields) == 3 && fields[0] == revisionPrefix {
		return fields[1]
	}
	return value
}

// selected finds the members that the tagged hosts and groups cover.
func selected(selectorTags, members []string, s *settings.Settings) map[string]bool {
	wanted, inGroup, covered := setOf(selectorTags), map[string]bool{}, map[string]bool{}
	for group := range s.Groups() {
		if wanted[tag(group)] {
			hosts, _ := s.Members([]string{group}) // The resource that names the group reports its faults.
			maps.Copy(inGroup, setOf(hosts))
		}
	}
	for _, member := range members {
		if inGroup[member] || wanted[tag(member)] {
			covered[member] = true
		}
	}
	return covered
}

// Flatten makes a Triggered list of a known value of any type. Revisions stay whole, wherever they are in it.
func Flatten(value tftypes.Value) []string { return flatten(value, "") }

func isRevision(text string) bool { return strings.HasPrefix(text, revisionPrefix+":") }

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
	case value.As(&text) == nil && isRevision(text):
		list = []string{text}
	case value.As(&text) == nil:
		list = []string{at + "=" + text}
	case value.As(&number) == nil:
		list = []string{at + "=" + number.Text('g', -1)}
	case value.As(&elements) == nil:
		for _, element := range elements {
			inner := flatten(element, at+"[]")
			list = append(list, inner...)
			if len(inner) > 0 && !element.Type().Equal(tftypes.String) && !slices.ContainsFunc(inner, isRevision) {
				list = append(list, at+";") // So a value that moves to the next inner list is a change.
			}
		}
	case value.As(&fields) == nil:
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			list = append(list, flatten(fields[name], at+strconv.Quote(name))...)
		}
	default:
		list = []string{at + "=" + strconv.FormatBool(as[bool](value))}
	}
	return list
}

// stamper returns the function that gives a host its On.Stamps.
func stamper(of subject, members []string, s *settings.Settings) func(host string) []string {
	var lists [][]trigger
	if triggered, ok := of.model().(Triggered); ok {
		for _, values := range triggered.Triggers() {
			list := make([]trigger, len(values))
			for i, value := range values {
				list[i] = readTrigger(value, members, s)
			}
			lists = append(lists, list)
		}
	}
	return func(host string) []string {
		stamps := make([]string, len(lists))
		for i, list := range lists {
			var seen strings.Builder
			for _, value := range list {
				if token := value(host); token != "" { // So another host's resource can join the list unnoticed.
					seen.WriteString(token + "\n")
				}
			}
			if len(list) > 0 {
				stamps[i] = fingerprint(seen.String())
			}
		}
		return stamps
	}
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
