package firewall

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// ufw has a table for each family that it filters.
//
// Its files are edited here, and loaded as ufw loads them. Its own command can move a rule only by deleting it first,
// and empties the chain before each reload: either drops connections, and could be cut off halfway.
type ufw []ufwTable

type ufwTable struct {
	family
	config jobs.Config
	blocks blocks
	open   bool
	// live is what the kernel has, if the table is loaded.
	loaded bool
	live   []rule
}

const notInEffect schemas.Drift = "not in effect"

func ufwStatus(survey map[string]string) status {
	settings, has := survey["ufw"]
	switch {
	case !has:
		return missing
	case survey[ipv4.program] != "":
		return running
	case strings.EqualFold(setting(settings, "ENABLED"), "yes"):
		return startsAtBoot
	}
	return installed
}

func readUfw(ctx context.Context, host jobs.Host, survey map[string]string) (tables ufw, err error) {
	families := []family{ipv4}
	if strings.EqualFold(setting(survey["ufw"], "IPV6"), "yes") {
		families = append(families, ipv6)
	}
	for _, f := range families {
		t := ufwTable{
			family: f, open: setting(survey["ufw"], "DEFAULT_INPUT_POLICY") == "ACCEPT",
			loaded: survey[f.program] != "", live: parseIptables(survey[f.program], f.prefix),
		}
		if t.config, err = jobs.ReadConfig(ctx, host, f.file); err != nil {
			return nil, err
		}
		t.blocks = f.parse(t.config.Text())
		tables = append(tables, t)
	}
	return tables, nil
}

// has is true too of an address that is not valid, which stands for any.
func (f family) has(address netip.Addr) bool {
	return !address.IsValid() || address.Is6() == (f == ipv6)
}

func (u ufw) tablesFor(r rule) ufw {
	return slices.DeleteFunc(slices.Clone(u), func(t ufwTable) bool { return !t.has(r.from.Addr()) })
}

func (u ufw) judge(wanted rule) kinds.FirewallRuleState {
	found := kinds.FirewallRuleState{Firewall: kinds.Ufw}
	tables := u.tablesFor(wanted)
	for _, t := range tables {
		if at := slices.IndexFunc(t.blocks, t.isFor(wanted)); at >= 0 && !found.Exists {
			found.Exists, found.Action = true, t.blocks[at].action()
		}
		found.Lingers = found.Lingers || len(those(t.live, wanted.sameTraffic)) > len(those(t.blocks.rules(), wanted.sameTraffic))
	}
	wanted.action = found.Action
	for _, t := range tables {
		if found.Exists && found.Flaws == nil {
			found.Flaws = t.flaws(wanted)
		}
	}
	return found
}

func (t ufwTable) flaws(wanted rule) []schemas.Drift {
	at := slices.IndexFunc(t.blocks, t.isFor(wanted))
	switch {
	case at < 0 || !t.blocks[at].states(wanted):
		return []schemas.Drift{schemas.Driftf("not in %s", t.file)}
	case t.loaded && !slices.Equal(those(t.live, wanted.overlaps), those(t.blocks.rules(), wanted.overlaps)):
		return []schemas.Drift{notInEffect}
	}
	return wanted.overriddenBy(t.blocks[:at].rules())
}

func those(rules []rule, keep func(rule) bool) []rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !keep(r) })
}

func (u ufw) plan(wanted rule) (planned change, _ error) {
	tables := u.tablesFor(wanted)
	if len(tables) == 0 {
		return planned, schemas.Failf(schemas.CodeUnsupported, "ufw does not filter IPv6 on this host; set IPV6=yes in /etc/default/ufw")
	}
	var edited []blocks
	for _, t := range tables {
		blocks, ok := t.with(t.blocks, wanted)
		if !ok {
			return planned, schemas.Failf(schemas.CodeHost, "%s lacks the line %q; have ufw write it anew, with: ufw logging low", t.file, rulesMark)
		}
		edited = append(edited, blocks)
		after, carries := chain{blocks.rules(), t.open}, func(l login) bool { return t.has(l.from) }
		planned.edits = append(planned.edits, edit{chain{t.blocks.rules(), t.open}, after, carries})
		if t.loaded {
			planned.edits = append(planned.edits, edit{chain{t.live, t.open}, after, carries})
		}
	}
	planned.apply = func(ctx context.Context, host jobs.Host) error {
		return tables.save(ctx, host, lists.Map(edited, blocks.text))
	}
	return planned, nil
}

// save asks the kernel first, so that no boot gets a file that it refuses. A chain that a file declares is replaced in one step.
func (u ufw) save(ctx context.Context, host jobs.Host, texts []string) error {
	for i, t := range u {
		if t.loaded {
			script := jobs.Script("printf %%s %s | %s -w -n", texts[i], t.program+"-restore")
			if err := jobs.MustChange(ctx, host, "load the rules of "+t.file, script); err != nil {
				return err
			}
		}
		if err := t.config.Put(ctx, host, texts[i], 0); err != nil {
			return err
		}
	}
	return nil
}
