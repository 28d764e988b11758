// Package diff runs tfsystem diff: it plans, has the provider say what each host would get, and prints that by host.
package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/provider/difference"
	"terraform.local/tfsystem/schemas/lists"
)

// Options are the command's arguments and flags.
type Options struct {
	Engine engine.Options
	// Hosts and Key are empty for all.
	Hosts, Key  string
	ShowPrivate bool
}

// Run reports whether an apply would change any of the hosts.
func (o Options) Run(ctx context.Context, out *output.Console) (differs bool, _ error) {
	resources, plan, err := o.plan(ctx)
	if err != nil {
		return false, err
	}
	if !slices.ContainsFunc(resources, func(r difference.Resource) bool { return len(r.Members)+len(r.Hosts) > 0 }) && o.Hosts != "" {
		return false, fmt.Errorf("no resource is for %s", strings.TrimSpace(o.Hosts+" "+o.Key))
	}
	slices.SortFunc(resources, func(a, b difference.Resource) int {
		return cmp.Or(strings.Compare(a.Key, b.Key), strings.Compare(a.Kind, b.Kind))
	})
	p := printer{showPrivate: o.ShowPrivate, changes: changesByID(plan)}
	sections, failures := p.sections(resources)
	if p.showedPrivate {
		if err := out.MakePrivate(); err != nil {
			return false, err
		}
	}
	for _, s := range sections {
		fmt.Fprint(out, output.EscapeText(fmt.Sprintf("== %s ==\n%s\n", strings.Join(s.hosts, ", "), s.text)))
	}
	for _, host := range unreachable(plan) {
		out.Note(host + " did not answer, and is left out.")
	}
	switch {
	case len(failures) > 0:
		return false, errors.New("some hosts could not be read:\n" + strings.Join(lists.Sorted(failures), "\n"))
	case len(sections) == 0:
		out.Note("Nothing differs.")
	}
	return len(sections) > 0, nil
}

func (o Options) plan(ctx context.Context) (_ []difference.Resource, plan *tfjson.Plan, err error) {
	e, err := o.Engine.Find()
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp("", "tfsystem-diff-")
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	e.Env = []string{difference.DirVariable + "=" + dir, difference.HostVariable + "=" + o.Hosts, difference.KeyVariable + "=" + o.Key}
	if plan, err = e.Plan(ctx, true); err != nil {
		return nil, nil, err
	}
	resources, err := difference.ReadAll(dir)
	return resources, plan, err
}

// sides are a change's values before and after.
func sides(change *tfjson.Change) []engine.Data {
	return []engine.Data{{Value: change.Before, Sensitive: change.BeforeSensitive}, {Value: change.After, Sensitive: change.AfterSensitive}}
}

// changesByID is by type and id. A provider does not learn the addresses of its resources, and several can have one id.
func changesByID(plan *tfjson.Plan) map[string][]*tfjson.ResourceChange {
	all := map[string][]*tfjson.ResourceChange{}
	for _, r := range plan.ResourceChanges {
		for _, side := range sides(r.Change) {
			id, _ := side.Field("id").Value.(string)
			if key := r.Type + " " + id; !slices.Contains(all[key], r) && !r.Change.Actions.NoOp() && side.Value != nil {
				all[key] = append(all[key], r)
			}
		}
	}
	return all
}

func unreachable(plan *tfjson.Plan) (hosts []string) {
	for _, r := range plan.ResourceChanges {
		for _, host := range (engine.Data{Value: r.Change.Before}).Field("fleet").Field("unreachable").Elements() {
			hosts = append(hosts, fmt.Sprint(host.Value))
		}
	}
	return lists.Sorted(hosts)
}
