package inverse

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// systemChange is a change of one of this provider's resources, which say more than their schema. It is zero for other providers.
type systemChange struct{ before, after engine.Data }

func (o systemChange) isGone() bool {
	absent := string(schemas.Absent)
	return o.before.Field("ensure").Value == absent && o.after.Field("ensure").Value != absent
}

func (o systemChange) isSensitive() bool {
	return o.before.Field("sensitive").Value == true || o.after.Field("sensitive").Value == true
}

func (o systemChange) hasOtherContent() bool {
	found, planned := o.before.Field("sha256").Value, o.after.Field("sha256").Value
	return found != nil && planned != nil && found != planned && o.after.Field("url").Value == nil
}

// unreachable names the members of a fleet that were not looked at.
func (o systemChange) unreachable() string {
	hosts := o.before.Field("fleet").Field("unreachable").Elements()
	if hosts == nil {
		return ""
	}
	return "no answer from " + someOf(lists.Map(hosts, func(host engine.Data) string { return fmt.Sprint(host.Value) }))
}

func (o systemChange) driftByHost() map[string]any {
	drift, _ := o.before.Field("fleet").Field("drift").Value.(map[string]any)
	return drift
}

// drift says what differs on which members of a fleet.
func (o systemChange) drift() string {
	drift, alike := o.driftByHost(), map[string][]string{}
	for _, hosts := range lists.Keys(drift) {
		what := fmt.Sprint(drift[hosts])
		alike[what] = append(alike[what], hosts)
	}
	var parts []string
	for _, what := range lists.Keys(alike) {
		parts = append(parts, what+" on "+someOf(alike[what]))
	}
	if len(parts) == 0 {
		return ""
	}
	return "its hosts differ from it, and not all alike: " + strings.Join(parts, "; ")
}

// more ends the key of an entry that many hosts share.
var more = regexp.MustCompile(` and (\d+) more$`)

// disagreement is empty unless some members of a fleet have drifted and others have not, or did not answer.
func (o systemChange) disagreement() string {
	drifted := 0
	for hosts := range o.driftByHost() {
		drifted += 1 + strings.Count(hosts, ", ")
		if match := more.FindStringSubmatch(hosts); match != nil {
			unnamed, _ := strconv.Atoi(match[1])
			drifted += unnamed
		}
	}
	if size := o.before.Field("fleet").Field("size").Value; drifted > 0 && size != json.Number(strconv.Itoa(drifted)) {
		return o.drift()
	}
	return o.unreachable()
}
