package inverse

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas"
)

// own is what only this provider's resources say. It is zero for those of others.
type own struct{ before, after side }

func ownOf(change *tfjson.ResourceChange, before, after side) own {
	if change.ProviderName != provider.Address {
		return own{}
	}
	return own{before, after}
}

func (o own) isGone() bool {
	absent := string(schemas.Absent)
	return o.before.field("ensure").value == absent && o.after.field("ensure").value != absent
}

func (o own) isSensitive() bool {
	return o.before.field("sensitive").value == true || o.after.field("sensitive").value == true
}

func (o own) hasOtherContent() bool {
	found, planned := o.before.field("sha256").value, o.after.field("sha256").value
	return found != nil && planned != nil && found != planned && o.after.field("url").value == nil
}

// unseen names the members of a fleet that were not looked at.
func (o own) unseen() string {
	silent, _ := o.before.field("fleet").field("unreachable").value.([]any)
	if len(silent) == 0 {
		return ""
	}
	hosts := make([]string, len(silent))
	for i, host := range silent {
		hosts[i] = fmt.Sprint(host)
	}
	return "no answer from " + someOf(hosts)
}

func (o own) driftByHost() map[string]any {
	drift, _ := o.before.field("fleet").field("drift").value.(map[string]any)
	return drift
}

// drift says what differs on which members of a fleet.
func (o own) drift() string {
	drift, alike := o.driftByHost(), map[string][]string{}
	for _, hosts := range slices.Sorted(maps.Keys(drift)) {
		what := fmt.Sprint(drift[hosts])
		alike[what] = append(alike[what], hosts)
	}
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(alike)) {
		parts = append(parts, what+" on "+someOf(alike[what]))
	}
	if len(parts) == 0 {
		return ""
	}
	return "its hosts differ from it, and not all alike: " + strings.Join(parts, "; ")
}

// more ends the key of an entry that many hosts share.
var more = regexp.MustCompile(` and (\d+) more$`)

// dissent is empty unless some members of a fleet have drifted and others have not, or did not answer.
func (o own) dissent() string {
	drifted := 0
	for hosts := range o.driftByHost() {
		if drifted += 1 + strings.Count(hosts, ", "); more.MatchString(hosts) {
			unnamed, _ := strconv.Atoi(more.FindStringSubmatch(hosts)[1])
			drifted += unnamed
		}
	}
	if size := o.before.field("fleet").field("size").value; drifted > 0 && size != json.Number(strconv.Itoa(drifted)) {
		return o.drift()
	}
	return o.unseen()
}
