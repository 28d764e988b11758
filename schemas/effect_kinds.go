package schemas

import (
	"cmp"
	"encoding/json"
	"path"
)

// Effects implements Settling.
func (f File) Effects(found any, _ func([]byte) string) []Effect {
	before, _ := found.(FileState)
	effect := nodeEffect(f.Path, f.Ensure, f.Ownership, f.Parentage, before.Node)
	hasContent := f.Inline() != nil || f.SHA256 != ""
	effect.Clears = f.Ensure == Absent || before.Type == Missing || hasContent && !f.KeepContent
	effect.leave(!effect.Clears && !hasContent, "content", "content_base64", "content_wo", "content_wo_version", "sha256", "size", "source")
	if f.Ensure != Absent && f.SHA256 != "" && f.Inline() == nil {
		effect.Unkept = []string{"source"}
	}
	return []Effect{effect}
}

// Effects implements Settling.
func (d Dir) Effects(found any, _ func([]byte) string) []Effect {
	before, _ := found.(DirState)
	effect := nodeEffect(d.Path, d.Ensure, d.Ownership, d.Parentage, before.Node)
	effect.Clears = d.Ensure == Absent && d.Recursive
	if d.IsPlaced() {
		effect.Learns = map[string]string{"kept_modes": "kept_modes"}
	}
	if effect.Unkept = d.unkept(); d.OnlyWithdraws() || d.IfEmpty && d.Leaves(before) != "" {
		effect.Verb = Reverts
	}
	return []Effect{effect}
}

func nodeEffect(at string, ensure Ensure, ownership Ownership, parentage Parentage, before Node) Effect {
	effect := Effect{Verb: ensure.verb(), Thing: path.Clean(at)}
	if ensure != Absent && before.Type != Missing {
		effect.leave(ownership.Mode == nil, "mode")
		effect.leave(ownership.Owner == "" && ownership.UID == nil, "owner", "uid")
		effect.leave(ownership.Group == "" && ownership.GID == nil, "group", "gid")
		effect.leave(!parentage.Parents, "parents")
	}
	return effect
}

// Effects implements Settling.
func (c Cron) Effects(found any, _ func([]byte) string) []Effect {
	before, _ := found.(CronState)
	return []Effect{{Verb: c.Ensure.verb(), Thing: c.thing(before.Owner)}}
}

// Effects implements Settling.
func (u User) Effects(found any, _ func([]byte) string) []Effect {
	before, _ := found.(UserState)
	effect := u.effect("user", cmp.Or(before.Name, u.Key()), "uid", before.Exists)
	if effect.Verb == Sets && before.Exists {
		effect.leave(u.UID == nil, "uid")
		effect.leave(u.Group == "" && u.GID == nil, "group", "gid")
		effect.leave(!u.ExclusiveGroups && len(u.Groups)+len(u.Dropped) == 0, "groups")
		effect.leave(u.Home == "", "home")
		effect.leave(u.Shell == "", "shell")
		effect.leave(u.Comment == nil, "comment")
		effect.leave(u.Locked == nil, "locked")
		effect.leave(u.PasswordHash == "", "password_hash_wo")
	}
	if effect.Verb == Sets && u.Group == "" && u.GID == nil {
		effect.Learns["former_gid"] = "gid"
	}
	effect.Spares = []string{"password_hash_wo"}
	return []Effect{effect}
}

// Effects implements Settling.
func (g Group) Effects(found any, _ func([]byte) string) []Effect {
	before, _ := found.(GroupState)
	effect := g.effect("group", cmp.Or(before.Name, g.Key()), "gid", before.Exists)
	if g.Leaves(before) != "" {
		effect.Verb = Reverts
	}
	if effect.Verb == Sets && before.Exists {
		effect.leave(g.GID == nil, "gid")
		effect.leave(!g.ExclusiveMembers && len(g.Members)+len(g.Dropped) == 0, "members")
	}
	return []Effect{effect}
}

// effect keeps the id that the host chose, since other specs may have it as a number.
func (a Account) effect(sort, name, idField string, exists bool) Effect {
	effect := Effect{Verb: a.Ensure.verb(), Thing: thingIn("", sort, name)}
	switch {
	case a.Ensure == Absent:
	case a.IfMissing == SkipMissing && !exists:
		effect.Verb = Releases
	default:
		effect.Own, effect.Learns = Fields{"dropped": nil}, map[string]string{"former_id": idField}
	}
	return effect
}

// Effects implements Settling. A released package may stay for another's sake, so it does not count as removed.
func (p Pkg) Effects(found any, _ func([]byte) string) (effects []Effect) {
	before, _ := found.(PkgState)
	thing := func(name string) string { return thingIn("", string(cmp.Or(before.Manager, p.Manager)), name) }
	for _, name := range p.Release {
		effects = append(effects, Effect{Verb: Releases, Thing: thing(name)})
	}
	for _, name := range Without(p.Names, nil) {
		effect := oneOfNames(p.Ensure.verb(), thing(name), name, name)
		effect.Own["unpin"] = nil
		effects = append(effects, effect)
	}
	return effects
}

// Effects implements Settling.
func (p PythonPackages) Effects(any, func([]byte) string) (effects []Effect) {
	for _, name := range p.Release {
		effects = append(effects, Effect{Verb: Releases, Thing: thingIn(p.Root(), "python", PythonName(name))})
	}
	for i, name := range p.Packages() {
		alone := PythonPackages{Names: p.Names[i : i+1], Virtualenv: p.Virtualenv}
		effect := oneOfNames(p.Ensure.verb(), thingIn(p.Root(), "python", name), alone.Key(), p.Names[i])
		effect.Own["dismantle"] = nil
		effects = append(effects, effect)
	}
	return effects
}

// Effects implements Settling.
func (s Service) Effects(found any, _ func([]byte) string) []Effect {
	before, _ := found.(ServiceState)
	effect := Effect{Verb: Sets, Thing: thingIn("", "service", cmp.Or(before.Unit, s.Unit()))}
	if s.Restore {
		effect.Verb = Reverts
		return []Effect{effect}
	}
	effect.leave(s.State == "" && !s.Masked.IsOn(), "state")
	effect.leave(s.Enabled == "" && !s.Masked.IsOn(), "enabled")
	effect.leave(s.Masked == "", "masked")
	if s.Restart {
		effect.Prods = append(effect.Prods, "restart")
	}
	if s.Reload {
		effect.Prods = append(effect.Prods, "reload")
	}
	return []Effect{effect}
}

// Effects implements Settling.
func (c Command) Effects(_ any, digest func([]byte) string) []Effect {
	if c.Hook {
		return nil
	}
	invocation, _ := json.Marshal([]any{c.Command, c.Argv, c.Env, c.Stdin, c.Dir, c.User}) // Text always encodes.
	return []Effect{{Verb: Runs, Thing: thingIn("", "cmd", digest(invocation))}}
}

// UnderFormerName implements Renaming.
func (AuthorizedKeys) UnderFormerName(effects []Effect) []Effect {
	if len(effects) != 2 || effects[0].Verb != Releases {
		return effects
	}
	effects[1].Thing = effects[0].Thing
	return effects[1:]
}
