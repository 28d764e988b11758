package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/difference"
	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/render"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Inliner is a Model that keeps content outside its attributes.
type Inliner interface {
	// Inline moves that into them if it fits, and reports whether it is private.
	Inline() (private bool)
}

// compareAttributes fetches what hosts hold, as the refresh of a resource with host does, and lists the attributes that differ on each.
func (i *instance) compareAttributes(ctx context.Context, hosts []string) map[string][]difference.Attribute {
	all := map[string][]difference.Attribute{}
	attribute, variants := i.variants()
	byVariant := map[string][]string{}
	for _, name := range hosts {
		if !i.hasTemplate() || variants.of(name) != nil {
			byVariant[variants[name]] = append(byVariant[variants[name]], name)
		}
	}
	for variant, alike := range byVariant {
		alone := i.aloneOn(alike[0])
		if i.hasTemplate() {
			render.Settle(alone, i.Rendered, variant)
		} else if attribute != "" && variants != nil {
			alone.SetNull(attribute)
			alone.SetText(strings.TrimSuffix(attribute, "_by_host"), variant)
		}
		wanted, private := i.with(alone), false
		wanted.forgetWriteOnly()
		wanted.model.Load(wanted.Values)
		if inliner, is := wanted.model.unerased().(Inliner); is {
			private = inliner.Inline()
			wanted.model.Store()
		}
		private = private || i.hasTemplate() && i.Settings.Variables().MayBeSensitive
		groups := wanted.specGroups(Refresh, alike, nil)
		results := i.DoBookkeeping(ctx, wanted.observeRequests(groups, i.ToRefresh)...)
		for _, g := range groups {
			for _, name := range results.Failures().Passed(g.hosts) {
				found := i.with(wanted.Values)
				if _, err := found.model.observed(g.on, results[name].Before); err == nil {
					all[name] = i.differing(found.Values, wanted.Values, private)
				}
			}
		}
	}
	return all
}

func (k *kind) differing(found, wanted tfvalue.Values, private bool) (all []difference.Attribute) {
	missing := found.Text("ensure") == string(schemas.Absent) && wanted.Text("ensure") != string(schemas.Absent)
	for _, name := range lists.Keys(k.Attributes) {
		isContent, value := slices.Contains(k.Contents, name), found[name]
		if missing && (isContent || name == "keys") {
			value = tftypes.NewValue(value.Type(), nil)
		}
		derived := !k.Attributes[name].IsOptional() && !k.Attributes[name].IsRequired()
		if derived || name == "ensure" || strings.HasSuffix(name, "_base64") || !wanted[name].IsFullyKnown() || wanted[name].IsNull() || value.Equal(wanted[name]) {
			continue
		}
		one := difference.Attribute{Name: name, Found: asLines(value), Wanted: asLines(wanted[name]), Private: isContent && private}
		one.Lines = isContent || strings.Contains(one.Found+one.Wanted, "\n")
		all = append(all, one)
	}
	return all
}

func asLines(value tftypes.Value) string {
	var lines strings.Builder
	switch plain := settings.Plain(value).(type) {
	case nil:
	case []any:
		for _, element := range plain {
			fmt.Fprintln(&lines, strings.TrimSuffix(fmt.Sprint(element), "\n"))
		}
	case map[string]any:
		for _, key := range lists.Keys(plain) {
			fmt.Fprintf(&lines, "%s = %v\n", key, plain[key])
		}
	default:
		return fmt.Sprint(plain)
	}
	return lines.String()
}

// nameDrift follows the refresh of a fleet, whose attributes cannot show what each host holds.
func (i *instance) nameDrift(ctx context.Context) {
	drifted := lists.Filter(lists.Keys(i.Private.Hosts), func(name string) bool {
		seen := i.Host(name).Observed
		return seen.Fresh && len(seen.Drift) > 0 && !slices.Contains(seen.Drift, schemas.DriftMissing)
	})
	if i.RunsOnce || len(drifted) > fleet.DriftEntries {
		return
	}
	for name, attributes := range i.compareAttributes(ctx, drifted) {
		var texts []string
		for _, drift := range i.Host(name).Observed.Drift {
			at := slices.IndexFunc(attributes, func(a difference.Attribute) bool { return drift.Concerns(a.Name) })
			if texts = append(texts, string(drift)); at >= 0 {
				texts[len(texts)-1] += i.describeFound(attributes[at])
			}
		}
		i.Host(name).Observed.Found = strings.Join(texts, ", ")
	}
}

// describeFound quotes no content and no secret. A provider is not told which values Terraform hides, and one that was edited may still hold them.
func (k *kind) describeFound(a difference.Attribute) string {
	switch {
	case strings.Contains(a.Found+a.Wanted, "\n"):
	case a.Lines || a.Found == "" || slices.Contains(k.Secrets, a.Name):
		return ""
	default:
		return fmt.Sprintf(" %.100s", a.Found)
	}
	edits := udiff.Lines(a.Wanted, a.Found)
	if len(edits) == 0 {
		return ""
	}
	added, removed := 0, 0
	for _, edit := range edits {
		added += len(slices.Collect(strings.Lines(edit.New)))
		removed += len(slices.Collect(strings.Lines(a.Wanted[edit.Start:edit.End])))
	}
	first := 1 + strings.Count(a.Wanted[:edits[0].Start], "\n")
	if added == 1 && removed == 1 {
		return fmt.Sprintf(" (line %d differs)", first)
	}
	return fmt.Sprintf(" (+%d -%d lines, from line %d)", added, removed, first)
}
