package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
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
	Name string `json:"name"`
	// Value is nil for the one that the kernel has.
	Value *string `json:"value,omitempty" secret:"always"`
	// Ensure, if Absent, takes back what earlier jobs did to the files.
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	// Restore is the value that the kernel then gets, if it will have it.
	Restore *string `json:"restore,omitempty" secret:"always"`
}

// SysctlState is what a host says of a Sysctl. Values are as SysctlValue makes them.
type SysctlState struct {
	// Live is nil if the kernel has no such setting.
	Live *string `json:"live,omitempty" secret:"always"`
	// Boot is what the last file to set it says, and BootFile is that file.
	Boot     string `json:"boot,omitempty" secret:"always"`
	BootFile string `json:"boot_file,omitempty"`
	// Ours says that a job has left a file for the setting, or disabled a line for it.
	Ours bool `json:"ours,omitempty"`
}

// Kind implements Spec.
func (Sysctl) Kind() string { return "sysctl" }

var swapSeparators = strings.NewReplacer(".", "/", "/", ".")

// Path is the setting's file, below /proc/sys. As for sysctl, the name's first separator says which of the two it uses.
func (s Sysctl) Path() string {
	if at := strings.IndexAny(s.Name, "./"); at >= 0 && s.Name[at] == '/' {
		return s.Name
	}
	return swapSeparators.Replace(s.Name)
}

// Key implements Spec. It is the name as sysctl prints it.
func (s Sysctl) Key() string { return swapSeparators.Replace(s.Path()) }

// File is where the setting is kept. It sorts after 99-sysctl.conf, which is SysctlConf to systemd.
func (s Sysctl) File() string {
	return "/etc/sysctl.d/99-tfsystem-" + strings.ReplaceAll(s.Key(), "/", "%") + ".conf"
}

// Locks implements Spec.
func (s Sysctl) Locks() []string { return []string{SysctlConf} }

// Forced is true for a Restore, which is no drift since the kernel may refuse it.
func (s Sysctl) Forced() bool { return s.Restore != nil }

// Validate implements Spec.
func (s Sysctl) Validate() error {
	check := func(value *string) error {
		if value == nil {
			return nil
		}
		return CheckSysctlValue(*value)
	}
	return cmp.Or(schemas.Field("name", CheckSysctlName(s.Name)), schemas.Field("value", check(s.Value)),
		schemas.Field("ensure", s.Ensure.Check()), schemas.Field("restore", check(s.Restore)))
}

var sysctlName = regexp.MustCompile(`^[a-z]\w*[./][\w./:@+-]+$`)

// CheckSysctlName accepts the name of one setting, with dots or with slashes.
func CheckSysctlName(name string) error {
	if len(name) > maxSysctlName {
		return fmt.Errorf("is %d bytes long; the limit is %d", len(name), maxSysctlName)
	}
	isDots := func(part string) bool { return strings.Trim(part, ".") == "" }
	if !sysctlName.MatchString(name) || slices.ContainsFunc(strings.Split(Sysctl{Name: name}.Path(), "/"), isDots) {
		return fmt.Errorf(`must name one setting, such as "vm.swappiness" or "net/ipv4/conf/eth0.100/rp_filter", not %q`, name)
	}
	return nil
}

// CheckSysctlValue accepts one line, which may be empty.
func CheckSysctlValue(value string) error {
	if len(value) > maxSysctlValue {
		return fmt.Errorf("is %d bytes long; the limit is %d", len(value), maxSysctlValue)
	}
	if strings.ContainsFunc(strings.TrimSpace(value), func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return errors.New("must be one line, with no control characters")
	}
	return nil
}

// SysctlValue separates the words of a value by one space, where the kernel prints tabs.
func SysctlValue(value string) string { return strings.Join(strings.Fields(value), " ") }

// Wanted is the value to hold, given the kernel's.
func (s Sysctl) Wanted(live string) string {
	if s.Value == nil {
		return live
	}
	return SysctlValue(*s.Value)
}

// Drift implements Wanted.
func (s Sysctl) Drift(found SysctlState) (drift []string) {
	if s.Ensure == schemas.Absent {
		drift, _ = schemas.Absent.Drift(found.Ours)
		return drift
	}
	if found.Live == nil {
		return []string{"missing"}
	}
	wanted := s.Wanted(*found.Live)
	if *found.Live != wanted {
		drift = append(drift, "value")
	}
	if found.BootFile == "" {
		drift = append(drift, "not set at boot")
	} else if found.Boot != wanted {
		drift = append(drift, "another value at boot, from "+found.BootFile)
	}
	return drift
}

// Effects implements Settling. The value that one machine had before is nothing to bring to another.
func (s Sysctl) Effects(any, func([]byte) string) []schemas.Effect {
	effect := schemas.Effect{Verb: schemas.Sets, Thing: schemas.ThingIn("", "sysctl", s.Key())}
	if s.Ensure == schemas.Absent {
		effect.Verb, effect.Own = schemas.Reverts, schemas.Fields{"restore": nil}
	}
	return []schemas.Effect{effect}
}
