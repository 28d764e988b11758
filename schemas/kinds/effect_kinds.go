package kinds

import (
	"cmp"
	"encoding/json"
	"path"

	"terraform.local/tfsystem/schemas"
)

// Effects implements Settling.
func (f File) Effects(found any, _ func([]byte) string) []schemas.Effect {
	before, _ := found.(FileState)
	effect := nodeEffect(f.Path, f.Ensure, f.Ownership, f.Parentage, before.Node)
	hasContent := f.Inline() != nil || f.SHA256 != ""
	effect.Clears = f.Ensure == schemas.Absent || before.Type == schemas.Missing || hasContent && !f.KeepContent
	effect.Leave(!effect.Clears && !hasContent, "content", "content_base64", "content_wo", "content_wo_version", "sha256", "size", "source")
	if f.Ensure != schemas.Absent && f.SHA256 != "" && f.Inline() == nil {
		effect.Unkept = []string{"source"}
	}
	return []schemas.Effect{effect}
}

// Effects implements Settling.
func (d Dir) Effects(found any, _ func([]byte) string) []schemas.Effect {
	before, _ := found.(DirState)
	effect := nodeEffect(d.Path, d.Ensure, d.Ownership, d.Parentage, before.Node)
	effect.Clears = d.Ensure == schemas.Absent && d.Recursive
	if effect.Unkept = d.unkept(); d.OnlyWithdraws() || d.IfEmpty && d.Leaves(before) != "" {
		effect.Verb = schemas.Reverts
	}
	return []schemas.Effect{effect}
}

func nodeEffect(at string, ensure schemas.Ensure, ownership Ownership, parentage Parentage, before Node) schemas.Effect {
	effect := schemas.Effect{Verb: ensure.Verb(), Thing: path.Clean(at)}
	if ensure != schemas.Absent && before.Type != schemas.Missing {
		effect.Leave(ownership.Mode == nil, "mode")
		effect.Leave(ownership.Owner == "" && ownership.UID == nil, "owner", "uid")
		effect.Leave(ownership.Group == "" && ownership.GID == nil, "group", "gid")
		effect.Leave(!parentage.Parents, "parents")
	}
	return effect
}

// Effects implements Settling.
func (c Cron) Effects(found any, _ func([]byte) string) []schemas.Effect {
	before, _ := found.(CronState)
	return []schemas.Effect{{Verb: c.Ensure.Verb(), Thing: c.thing(before.Owner)}}
}

// Effects implements Settling.
func (u User) Effects(found any, _ func([]byte) string) []schemas.Effect {
	before, _ := found.(UserState)
	effect := u.effect("user", cmp.Or(before.Name, u.Key()), "uid", before.Exists)
	if effect.Verb == schemas.Sets && before.Exists {
		effect.Leave(u.UID == nil, "uid")
		effect.Leave(u.Group == "" && u.GID == nil, "group", "gid")
		effect.Leave(!u.ExclusiveGroups && len(u.Groups)+len(u.Dropped) == 0, "groups")
		effect.Leave(u.Home == "", "home")
		effect.Leave(u.Shell == "", "shell")
		effect.Leave(u.Comment == nil, "comment")
		effect.Leave(u.Locked == nil, "locked")
		effect.Leave(u.PasswordHash == "", "password_hash_wo")
	}
	if effect.Verb == schemas.Sets && u.Group == "" && u.GID == nil {
		effect.Learns["former_gid"] = "gid"
	}
	effect.Spares = []string{"password_hash_wo"}
	return []schemas.Effect{effect}
}

// Effects implements Settling.
func (g Group) Effects(found any, _ func([]byte) string) []schemas.Effect {
	before, _ := found.(GroupState)
	effect := g.effect("group", cmp.Or(before.Name, g.Key()), "gid", before.Exists)
	if g.Leaves(before) != "" {
		effect.Verb = schemas.Reverts
	}
	if effect.Verb == schemas.Sets && before.Exists {
		effect.Leave(g.GID == nil, "gid")
		effect.Leave(!g.ExclusiveMembers && len(g.Members)+len(g.Dropped) == 0, "members")
	}
	return []schemas.Effect{effect}
}

// effect keeps the id that the host chose, since other specs may have it as a number.
func (a Account) effect(sort, name, idField string, exists bool) schemas.Effect {
	effect := schemas.Effect{Verb: a.Ensure.Verb(), Thing: schemas.ThingIn("", sort, name)}
	switch {
	case a.Ensure == schemas.Absent:
	case a.IfMissing == SkipMissing && !exists:
		effect.Verb = schemas.Releases
	default:
		effect.Own, effect.Learns = schemas.Fields{"dropped": nil}, map[string]string{"former_id": idField}
	}
	return effect
}

// Effects implements Settling. A released package may stay for another's sake, so it does not count as removed.
func (p Pkg) Effects(found any, _ func([]byte) string) (effects []schemas.Effect) {
	before, _ := found.(PkgState)
	thing := func(name string) string { return schemas.ThingIn("", string(cmp.Or(before.Manager, p.Manager)), name) }
	for _, name := range p.Release {
		effects = append(effects, schemas.Effect{Verb: schemas.Releases, Thing: thing(name)})
	}
	for _, name := range Without(p.Names, nil) {
		effect := schemas.OneOfNames(p.Ensure.Verb(), thing(name), name, name)
		effect.Own["unpin"] = nil
		effects = append(effects, effect)
	}
	return effects
}

// Effects implements Settling.
func (p PythonPackages) Effects(any, func([]byte) string) (effects []schemas.Effect) {
	for _, name := range p.Release {
		effects = append(effects, schemas.Effect{Verb: schemas.Releases, Thing: schemas.ThingIn(p.Root(), "python", PythonName(name))})
	}
	for i, name := range p.Packages() {
		alone := PythonPackages{Names: p.Names[i : i+1], Virtualenv: p.Virtualenv}
		effect := schemas.OneOfNames(p.Ensure.Verb(), schemas.ThingIn(p.Root(), "python", name), alone.Key(), p.Names[i])
		effect.Own["dismantle"] = nil
		effects = append(effects, effect)
	}
	return effects
}

// Effects implements Settling.
func (s Service) Effects(found any, _ func([]byte) string) []schemas.Effect {
	before, _ := found.(ServiceState)
	effect := schemas.Effect{Verb: schemas.Sets, Thing: schemas.ThingIn("", "service", cmp.Or(before.Unit, s.Unit()))}
	if s.Restore {
		effect.Verb = schemas.Reverts
		return []schemas.Effect{effect}
	}
	effect.Leave(s.State == "" && !s.Masked.IsOn(), "state")
	effect.Leave(s.Enabled == "" && !s.Masked.IsOn(), "enabled")
	effect.Leave(s.Masked == "", "masked")
	if s.Restart {
		effect.Prods = append(effect.Prods, "restart")
	}
	if s.Reload {
		effect.Prods = append(effect.Prods, "reload")
	}
	return []schemas.Effect{effect}
}

// Effects implements Settling.
func (c Command) Effects(_ any, digest func([]byte) string) []schemas.Effect {
	if c.Hook {
		return nil
	}
	invocation, _ := json.Marshal([]any{c.Command, c.Argv, c.Env, c.Stdin, c.Dir, c.User}) // Text always encodes.
	return []schemas.Effect{{Verb: schemas.Runs, Thing: schemas.ThingIn("", "cmd", digest(invocation))}}
}

// UnderFormerName implements Renaming.
func (AuthorizedKeys) UnderFormerName(effects []schemas.Effect) []schemas.Effect {
	if len(effects) != 2 || effects[0].Verb != schemas.Releases {
		return effects
	}
	effects[1].Thing = effects[0].Thing
	return effects[1:]
}
