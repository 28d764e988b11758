package kinds

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// SysctlConf is read after all other files of kernel settings.
const SysctlConf = "/etc/sysctl.conf"

const (
	maxSysctlName = 200
	// maxSysctlValue is what the kernel takes in one write, less the newline.
	maxSysctlValue = 4095
)

// Sysctl is a kernel setting, both now and after a boot.
type Sysctl struct {
	Name SysctlName `json:"name" attr:"required,key,cleaned"`
	// Value is nil for the one that the kernel has.
	Value *SysctlValue `json:"value,omitempty" secret:"always" attr:"required,private"`
	// Ensure, if Absent, takes back what earlier jobs did to the files.
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	// Restore is the value that the kernel then gets, if it will have it.
	Restore *SysctlValue `json:"restore,omitempty" secret:"always"`
}

// SysctlState is what a host says of a Sysctl. Values are in their Clean spelling.
type SysctlState struct {
	// Live is nil if the kernel has no such setting.
	Live *string `json:"live,omitempty" secret:"always" attr:"reports=value"`
	// Boot is what the last file to set it says, and BootFile is that file.
	Boot     string `json:"boot,omitempty" secret:"always"`
	BootFile string `json:"boot_file,omitempty"`
	// Ours says that a job has left a file for the setting, or disabled a line for it.
	Ours bool `json:"ours,omitempty"`
}

var _ = catalog.Register[Sysctl, SysctlState](catalog.Resource{
	Doc: "A setting of the Linux kernel, both now and after a boot. A plan shows a difference in either.\n\n" +
		"The kernel gets the value first. If it refuses that, or reads it back differently, the old one stays and no file is written. " +
		"The setting is then kept in `/etc/sysctl.d/99-tfsystem-NAME.conf`. That file is private if the setting is, and a plan then shows a " +
		"[digest](../guides/hosts.md#private-content) of the value that it finds. A line that would override it, in a later file of that folder, in " +
		"`/etc/sysctl.conf` or in that of an enabled ufw, is made a comment; a later file elsewhere is an error. " +
		"A host that has the value already, now and from any file, is left alone, and only such a setting can be imported.\n\n" +
		"Destroy deletes the file, brings back the lines that were made comments, and gives the kernel the value that it had before. " +
		"Where the kernel refuses that, as for `kernel.modules_disabled`, it comes back with the next boot. A change of `name` replaces the resource.",
	ImportKey: "NAME",
	Attributes: catalog.Docs{
		"name":  "Such as `vm.swappiness`. If a part has a dot, separate the parts by slashes: `net/ipv4/conf/eth0.100/rp_filter`.",
		"value": "As the kernel prints it, in decimal and with all of its words. The white space between them does not count.",
	},
})

var _ interface {
	catalog.Custom[SysctlState]
	catalog.Confidential
	schemas.Forcer
} = Sysctl{}

func (Sysctl) Kind() string { return "sysctl" }

func (s Sysctl) Key() string { return s.Name.Clean() }

// File is where the setting is kept. It sorts after 99-sysctl.conf, which is SysctlConf to systemd.
func (s Sysctl) File() string {
	return "/etc/sysctl.d/99-tfsystem-" + strings.ReplaceAll(s.Key(), "/", "%") + ".conf"
}

func (s Sysctl) Locks() []string { return []string{SysctlConf} }

// Forced is true for a Restore, which is no drift since the kernel may refuse it.
func (s Sysctl) Forced() bool { return s.Restore != nil }

func (s Sysctl) ContentFile() string { return "/proc/sys/" + s.Name.Path() }

var sysctlName = regexp.MustCompile(`^[a-z]\w*[./][\w./:@+-]+$`)

// SysctlName is the name of one setting, with dots or with slashes.
type SysctlName string

func (n SysctlName) Check() error {
	if len(n) > maxSysctlName {
		return fmt.Errorf("is %d bytes long; the limit is %d", len(n), maxSysctlName)
	}
	isDots := func(part string) bool { return strings.Trim(part, ".") == "" }
	if !sysctlName.MatchString(string(n)) || slices.ContainsFunc(strings.Split(n.Path(), "/"), isDots) {
		return fmt.Errorf(`must name one setting, such as "vm.swappiness" or "net/ipv4/conf/eth0.100/rp_filter", not %q`, n)
	}
	return nil
}

var swapSeparators = strings.NewReplacer(".", "/", "/", ".")

// Path is the setting's file, below /proc/sys. As for sysctl, the name's first separator says which of the two it uses.
func (n SysctlName) Path() string {
	if at := strings.IndexAny(string(n), "./"); at >= 0 && n[at] == '/' {
		return string(n)
	}
	return swapSeparators.Replace(string(n))
}

// Clean is the name as sysctl prints it.
func (n SysctlName) Clean() string { return swapSeparators.Replace(n.Path()) }

// SysctlValue is one line, which may be empty.
type SysctlValue string

func (v SysctlValue) Check() error {
	if len(v) > maxSysctlValue {
		return fmt.Errorf("is %d bytes long; the limit is %d", len(v), maxSysctlValue)
	}
	if strings.ContainsFunc(strings.TrimSpace(string(v)), func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return errors.New("must be one line, with no control characters")
	}
	return nil
}

// Clean separates the words by one space, where the kernel prints tabs.
func (v SysctlValue) Clean() string { return strings.Join(strings.Fields(string(v)), " ") }

// Wanted is the value to hold, given the kernel's.
func (s Sysctl) Wanted(live string) string {
	if s.Value == nil {
		return live
	}
	return s.Value.Clean()
}

func (s Sysctl) Drift(found SysctlState) (drift []schemas.Drift) {
	if s.Ensure == schemas.Absent {
		drift, _ = schemas.Absent.Drift(found.Ours)
		return drift
	}
	if found.Live == nil {
		return []schemas.Drift{schemas.DriftMissing}
	}
	wanted := s.Wanted(*found.Live)
	if *found.Live != wanted {
		drift = append(drift, "value")
	}
	if found.BootFile == "" {
		drift = append(drift, "not set at boot")
	} else if found.Boot != wanted {
		drift = append(drift, schemas.Driftf("another value at boot, from %s", found.BootFile))
	}
	return drift
}

func (s Sysctl) Declare(change catalog.Change[SysctlState]) []schemas.Declaration {
	found, looked := change.Before, change.Looked
	setting := schemas.Declaration{Thing: schemas.ThingIn("", "sysctl", s.Key()), Removal: schemas.StepOf(Sysctl{Name: s.Name, Ensure: schemas.Absent})}
	if s.Value != nil {
		setting.Wants = map[string]string{"value": schemas.FingerprintOf(s.Value.Clean())}
	}
	if looked && !found.Ours && len(s.Drift(found)) > 0 {
		setting.Undo = schemas.StepOf(Sysctl{Name: s.Name, Ensure: schemas.Absent, Restore: (*SysctlValue)(found.Live)})
		setting.Amends = change.Earlier(setting.Thing) == nil
	}
	return []schemas.Declaration{setting}
}

// Effects leaves out the value that one machine had before, which is nothing to bring to another.
func (s Sysctl) Effects(SysctlState, catalog.Digester) []schemas.Effect {
	effect := schemas.Effect{Verb: schemas.Sets, Thing: schemas.ThingIn("", "sysctl", s.Key())}
	if s.Ensure == schemas.Absent {
		effect.Verb, effect.Own = schemas.Reverts, schemas.Fields{"restore": nil}
	}
	return []schemas.Effect{effect}
}
