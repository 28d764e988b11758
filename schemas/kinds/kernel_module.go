package kinds

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// KernelModule is a module of Linux that is loaded or blocked, both now and after a boot.
type KernelModule struct {
	Name ModuleName `json:"name" attr:"required,key,cleaned"`
	// State is empty for the one that the host has.
	State   ModuleUse     `json:"state,omitempty" attr:"default=loaded"`
	Options ModuleOptions `json:"options,omitempty" secret:"always" attr:"optional"`

	// Ensure, if Absent, takes away our files. The module is then given back to Loaded and Options, as far as they are set.
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	Loaded *bool          `json:"loaded,omitempty"`
	catalog.Base
}

// KernelModuleState is what a host says of a KernelModule.
type KernelModuleState struct {
	// Loaded is true too of one that is built in. AtBoot says that it is after a boot, and Blocked that modprobe refuses it.
	Loaded  bool `json:"loaded,omitempty"`
	AtBoot  bool `json:"at_boot,omitempty"`
	Blocked bool `json:"blocked,omitempty"`
	// Parameters are those of the spec's options that the kernel shows.
	Parameters map[string]string `json:"parameters,omitempty" secret:"always"`
	// OtherNow and OtherAtBoot name the options that differ.
	OtherNow    []string `json:"other_now,omitempty"`
	OtherAtBoot []string `json:"other_at_boot,omitempty"`
	// Ours says that a job has left a file for it. InUse says why it cannot be unloaded.
	Ours  bool   `json:"ours,omitempty"`
	InUse string `json:"in_use,omitempty"`
}

var _ = catalog.Register[KernelModule, KernelModuleState](catalog.Resource{
	Doc: "A module of the Linux kernel that is loaded or blocked, both now and after a boot. A plan shows a difference in either. " +
		"It is kept in files with `tfsystem-NAME` in their names, in `/etc/modules-load.d` and `/etc/modprobe.d`. A host that is as declared " +
		"already, by any files, is left alone. No initramfs is rebuilt: a module that is loaded from there follows once you have done that.\n\n" +
		"**A module that is in use is never unloaded, or blocked**: one that others hold, or that drives a device or a network interface that is up. " +
		"Blocking a module that the kernel lacks is fine, and one that is built in is an error. One that is built in counts as loaded.\n\n" +
		"Destroy deletes the files, and loads or unloads the module as it was found. One that is in use by then stays until the next boot, " +
		"with a warning. A change of `name` replaces the resource.",
	ImportKey: "NAME",
	Attributes: catalog.Docs{
		"name":  "The module's own name, such as `br_netfilter`, and not an alias. `-` and `_` are the same.",
		"state": "`loaded` (the default), or `blocked`, which unloads it and makes `modprobe` refuse it, by name and on demand.",
		"options": "Its parameters, such as `{ nested = 1 }`. A loaded module gets new values through `/sys` where it allows that, and is otherwise " +
			"loaded again. If it is in use, they are kept for the next boot.",
	},
})

var _ interface {
	catalog.Custom[KernelModuleState]
	catalog.Leaver[KernelModuleState]
	catalog.StateReader[KernelModuleState]
	schemas.CrossChecker
} = KernelModule{}

func (KernelModule) Kind() string { return "kernel_module" }

func (m KernelModule) Key() string { return m.Name.Clean() }

// Locks is one for all modules, since they load each other. It needs no file, and a reboot frees it.
func (KernelModule) Locks() []string { return []string{"/var/run/kernel-modules"} }

func (m KernelModule) CrossCheck() error {
	if m.State == ModuleBlocked && len(m.Options) > 0 {
		return schemas.Invalidf("options", "are only for a module that is loaded")
	}
	return nil
}

// Use is State, or else the one that the host comes closest to.
func (m KernelModule) Use(found KernelModuleState) ModuleUse {
	if found.Blocked {
		return cmp.Or(m.State, ModuleBlocked)
	}
	return cmp.Or(m.State, ModuleLoaded)
}

func (m KernelModule) Drift(found KernelModuleState) []schemas.Drift {
	var drift drifts
	switch {
	case m.Ensure == schemas.Absent:
		drift.note(found.Ours, schemas.DriftPresent)
		drift.note(m.Loaded != nil && found.Loaded && !*m.Loaded && found.InUse == "", "loaded")
	case m.Use(found) == ModuleBlocked:
		drift.note(found.Loaded, "loaded")
		drift.note(!found.Blocked, "not blocked")
	default:
		drift.note(!found.Loaded, "not loaded")
		drift.note(!found.AtBoot, "not loaded at boot")
		drift.note(len(found.OtherNow) > 0, schemas.Driftf("another %s", strings.Join(found.OtherNow, ", ")))
		drift.note(len(found.OtherAtBoot) > 0, schemas.Driftf("another %s at boot", strings.Join(found.OtherAtBoot, ", ")))
	}
	return drift
}

func (m KernelModule) Leaves(found KernelModuleState) string {
	if m.Loaded == nil || *m.Loaded || !found.Loaded || found.InUse == "" {
		return ""
	}
	return "it stays loaded until the next boot, since " + found.InUse
}

func (m KernelModule) FromState(found KernelModuleState) schemas.Spec {
	if found.Blocked && !found.Loaded && len(m.Options) == 0 {
		m.State = ModuleBlocked
	} else if found.Loaded && found.AtBoot {
		m.State = ModuleLoaded
	}
	return m
}

func (m KernelModule) thing() string { return schemas.ThingIn("", "kernel module", m.Key()) }

func (m KernelModule) Declare(change catalog.Change[KernelModuleState]) []schemas.Declaration {
	found := change.Before
	module := schemas.Declaration{
		Thing: m.thing(), Wants: wants(map[string]string{"state": string(m.State)}),
		Removal: schemas.StepOf(KernelModule{Name: m.Name, Ensure: schemas.Absent}),
	}
	if len(m.Options) > 0 {
		module.Wants["options"] = schemas.FingerprintOf(strings.Join(m.Options.Words(), " "))
	}
	undo := KernelModule{Name: m.Name, Ensure: schemas.Absent, Loaded: &found.Loaded}
	if ModuleOptions(found.Parameters).Check() == nil {
		undo.Options = found.Parameters
	}
	module.Undo = stepIf(change.Looked && len(m.Drift(found)) > 0, undo)
	return []schemas.Declaration{module}
}

// Effects leaves out what one machine had before, which is nothing to bring to another.
func (m KernelModule) Effects(KernelModuleState, catalog.Digester) []schemas.Effect {
	effect := schemas.Effect{Verb: schemas.Sets, Thing: m.thing()}
	if m.Ensure == schemas.Absent {
		effect.Verb, effect.Own = schemas.Reverts, schemas.Fields{"loaded": nil, "options": nil}
	}
	return []schemas.Effect{effect}
}

var moduleWord = regexp.MustCompile(`^\w[\w-]*$`)

// ModuleName is that of a module, or of one of its parameters.
type ModuleName string

func (n ModuleName) Check() error {
	const longest = 64
	if !moduleWord.MatchString(string(n)) || len(n) > longest {
		return fmt.Errorf("must be a name of up to %d letters, digits, - and _, not %.100q", longest, n)
	}
	return nil
}

// Clean is the kernel's spelling.
func (n ModuleName) Clean() string { return strings.ReplaceAll(string(n), "-", "_") }

// ModuleUse is what is wanted of a module.
type ModuleUse string

// The uses.
const (
	ModuleLoaded  ModuleUse = "loaded"
	ModuleBlocked ModuleUse = "blocked"
)

func (u ModuleUse) Check() error { return field.CheckOneOf(u, ModuleLoaded, ModuleBlocked) }

// ModuleOptions are the values of parameters, by name.
type ModuleOptions map[string]string

func (o ModuleOptions) Check() error {
	const longest = 1024
	forbidden := func(r rune) bool { return r == '"' || r == '\\' || unicode.IsControl(r) }
	for _, name := range lists.Keys(o) {
		if err := ModuleName(name).Check(); err != nil {
			return fmt.Errorf("has a key that %w", err)
		}
		if len(o[name]) > longest || strings.ContainsFunc(o[name], forbidden) {
			return fmt.Errorf("%s must be one line of up to %d bytes, with no double quote or backslash", name, longest)
		}
	}
	return nil
}

// Words are as in modprobe.d.
func (o ModuleOptions) Words() []string {
	return lists.Map(lists.Keys(o), func(name string) string {
		if strings.Contains(o[name], " ") {
			return name + `="` + o[name] + `"`
		}
		return name + "=" + o.Value(name)
	})
}

// Value is as the kernel takes it. That knows no true or false, which is how Terraform spells a bool.
func (o ModuleOptions) Value(name string) string {
	return cmp.Or(map[string]string{"true": "1", "false": "0"}[o[name]], o[name])
}
