package diff

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/provider/difference"
	"terraform.local/tfsystem/schemas/lists"
)

type printer struct {
	showPrivate, showedPrivate bool
	changes                    map[string][]*tfjson.ResourceChange
}

// section is what some hosts would all get.
type section struct {
	hosts []string
	text  string
}

// sections shows each difference once, under all the hosts that have it.
func (p *printer) sections(resources []difference.Resource) (all []section, failures []string) {
	changes := map[string]bool{}
	for _, r := range resources {
		for name, host := range r.Hosts {
			changes[name] = changes[name] || !host.IfTriggered && !host.Failed
		}
	}
	var texts []string
	hostsOf := map[string][]string{}
	for _, r := range resources {
		for _, name := range lists.Keys(r.Hosts) {
			switch host := r.Hosts[name]; {
			case host.Failed:
				failures = append(failures, name+": "+host.Summary)
			case changes[name]:
				text := p.describe(r, host)
				texts, hostsOf[text] = append(texts, text), append(hostsOf[text], name)
			}
		}
	}
	byHosts := map[string]*section{}
	for _, text := range lists.Unique(texts) {
		hosts := lists.Sorted(hostsOf[text])
		key := strings.Join(hosts, " ")
		if byHosts[key] == nil {
			byHosts[key] = &section{hosts: hosts}
		}
		byHosts[key].text += text
	}
	for _, key := range lists.Keys(byHosts) {
		all = append(all, *byHosts[key])
	}
	return all, failures
}

func (p *printer) describe(r difference.Resource, host difference.Host) string {
	changes := p.changes["system_"+r.Kind+" "+r.ID]
	name := "system_" + r.Kind
	if len(changes) == 1 {
		name = changes[0].Address
	}
	if r.Key != r.Kind {
		name += " " + r.Key
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s\n", name, host.Summary)
	for _, a := range host.Attributes {
		switch {
		case len(changes) == 0 || slices.ContainsFunc(changes, func(r *tfjson.ResourceChange) bool { return isSensitive(r.Change, a.Name) }):
			fmt.Fprintf(&text, "  %s: sensitive\n", a.Name)
		case a.Private && !p.showPrivate:
			fmt.Fprintf(&text, "  %s: private; --show-private shows it\n", a.Name)
		default:
			p.showedPrivate = p.showedPrivate || a.Private
			text.WriteString(describeAttribute(r.Key, a))
		}
	}
	return text.String()
}

// isSensitive also goes by the attribute's other forms, and by what the host may still have from the last apply.
func isSensitive(change *tfjson.Change, attribute string) bool {
	for _, side := range sides(change) {
		for _, name := range []string{attribute, attribute + "_by_host", attribute + "_base64", "source", "template", "vars"} {
			if side.Field(name).HasSensitive() {
				return true
			}
		}
	}
	return false
}

func describeAttribute(key string, a difference.Attribute) string {
	switch both := a.Found + a.Wanted; {
	case !a.Lines:
		return fmt.Sprintf("  %s: %q -> %q\n", a.Name, a.Found, a.Wanted)
	case !utf8.ValidString(both) || strings.ContainsRune(both, 0):
		return fmt.Sprintf("  %s: binary\n", a.Name)
	case a.Name != "content": // Only a file's last line can lack its ending.
		a.Found, a.Wanted, key = endLine(a.Found), endLine(a.Wanted), key+" "+a.Name
	}
	return udiff.Unified(key+" (host)", key+" (configuration)", a.Found, a.Wanted)
}

func endLine(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(text, "\n") + "\n"
}
