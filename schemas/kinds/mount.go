package kinds

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// Fstab lists what a boot mounts.
const Fstab = "/etc/fstab"

// Mount is a file system or a swap area, both now and after a boot. What it leaves unset stays as the host has it.
type Mount struct {
	Path    MountPath    `json:"path" attr:"required,key,cleaned"`
	Device  MountDevice  `json:"device,omitempty" attr:"importable"`
	Type    MountType    `json:"type,omitempty" attr:"importable"`
	Options MountOptions `json:"options,omitempty" secret:"always" attr:"importable"`
	Pass    *MountPass   `json:"pass,omitempty" attr:"importable"`
	Mounted *bool        `json:"mounted,omitempty" attr:"default=true"`

	Ensure schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	// Restore has the lines that an undo brings back, which may be none. Options are then those that were in effect.
	Restore *field.Content `json:"restore,omitempty" secret:"always"`
	catalog.Base
}

// MountState is what a host says of a Mount.
type MountState struct {
	// Exists says that Fstab has an entry, which the next fields describe. Lines are all that it has for the path.
	Exists  bool     `json:"exists"`
	Device  string   `json:"device,omitempty"`
	Type    string   `json:"type,omitempty"`
	Options []string `json:"options,omitempty" secret:"always"`
	Pass    int64    `json:"pass,omitempty"`
	Lines   string   `json:"lines,omitempty" secret:"always"`

	// Mounted says that anything is. InEffect are those of its options that a remount can bring back.
	Mounted  bool     `json:"mounted,omitempty"`
	InEffect []string `json:"in_effect,omitempty"`
	// Flaws are the differences that no attribute shows.
	Flaws []schemas.Drift `json:"flaws,omitempty"`
	// Stays says why an undo does not unmount it.
	Stays string `json:"stays,omitempty"`
	// MissingFrom is the topmost of the directories that a mount point needs.
	MissingFrom string `json:"missing_from,omitempty"`
}

var _ = catalog.Register[Mount, MountState](catalog.Resource{
	Doc: "A file system or a swap area on Linux, both now and in `/etc/fstab`. A plan shows a difference in either. " +
		"Of the options in effect it compares `ro`, `nosuid`, `nodev`, `noexec`, those for access times, `size` of a tmpfs and `hidepid`.\n\n" +
		"**`/etc/fstab` is written only once the mount has worked.** New options are tried with a remount; one that the file system ignores there takes " +
		"effect at the next mount. A new `device` or `type` unmounts the old, which comes back if the new fails. The mount point is created if it is missing. " +
		"Nothing is formatted.\n\n" +
		"Only the options can change of what the host needs to boot or to let you in, such as `/`, `/boot`, `/usr`, `/var` and the login's home. " +
		"A busy file system is never forced. A tmpfs that holds files is never unmounted, and other mounts are never hidden: a mount " +
		"inside another must depend on that one.\n\n" +
		"Destroy brings back the entry and the state that the resource found, and removes a mount point that it made. " +
		"A change of `path` replaces the resource.",
	ImportKey: "PATH",
	Attributes: catalog.Docs{
		"path": "The mount point. For `type = \"swap\"`, the swap file or device.",
		"device": "Such as `UUID=…`, `LABEL=…`, `/dev/vg0/data`, `server:/export`, `tmpfs`, or the source of a bind mount. By default that of the entry, " +
			"or else of what is mounted. Names such as `/dev/sdb` may change at a boot.",
		"type": "Such as `ext4`, `nfs`, `tmpfs` or `swap`. By default that of the entry, or else of what is mounted, or else `auto`.",
		"options": "Such as `[\"noatime\", \"nodev\"]` or `[\"bind\"]`. By default those of the entry, or else `defaults`. " +
			"A password is refused, since everyone may read `/etc/fstab`.",
		"pass":    "When a boot checks it: 0 never, 1 first, 2 later. By default that of the entry, or else 0.",
		"mounted": "With `false`, it is mounted neither now nor at boot: its entry, which cannot be tried, gains `noauto` and `nofail`. By default `true`.",
	},
})

var _ interface {
	catalog.Custom[MountState]
	catalog.Leaver[MountState]
} = Mount{}

func (Mount) Kind() string { return "mount" }

func (m Mount) Key() string { return m.Path.Clean() }

func (Mount) Locks() []string { return []string{Fstab} }

func (m Mount) Drift(found MountState) []schemas.Drift {
	switch {
	case m.Restore != nil:
		return found.Flaws
	case m.Ensure == schemas.Absent:
		drift, _ := m.Ensure.Drift(found.Exists || found.Mounted)
		return drift
	case !found.Exists:
		return []schemas.Drift{schemas.DriftMissing}
	}
	return append(catalog.Compare(m, found), found.Flaws...)
}

func (m Mount) Leaves(found MountState) string {
	if m.Restore == nil || found.Stays == "" {
		return ""
	}
	return "it stays mounted until the next boot, since " + found.Stays
}

func (m Mount) thing() string { return schemas.ThingIn("", "mount", m.Key()) }

func (m Mount) Declare(change catalog.Change[MountState]) []schemas.Declaration {
	found := change.Before
	mount := schemas.Declaration{Thing: m.thing(), Absent: m.Ensure == schemas.Absent}
	if mount.Absent {
		return []schemas.Declaration{mount}
	}
	mount.Needs, mount.Removal = []string{m.Key()}, schemas.StepOf(Mount{Path: m.Path, Ensure: schemas.Absent})
	mount.Wants = wants(map[string]string{"device": string(m.Device), "type": string(m.Type)})
	if m.Options != nil {
		mount.Wants["options"] = schemas.FingerprintOf(strings.Join(m.Options, ","))
	}
	if m.Pass != nil {
		mount.Wants["pass"] = fmt.Sprint(*m.Pass)
	}
	if m.Mounted != nil {
		mount.Wants["mounted"] = strconv.FormatBool(*m.Mounted)
	}
	mount.Undo = stepIf(change.Looked && len(m.Drift(found)) > 0,
		Mount{Path: m.Path, Restore: new(field.Content(found.Lines)), Mounted: &found.Mounted, Options: found.InEffect})
	return append([]schemas.Declaration{mount}, declareParents(m.Key(), found.MissingFrom)...)
}

// Effects releases what an undo leaves, since what one machine had before is nothing to bring to another.
func (m Mount) Effects(MountState, catalog.Digester) []schemas.Effect {
	effect := schemas.Effect{Verb: m.Ensure.Verb(), Thing: m.thing()}
	if m.Restore != nil {
		effect.Verb = schemas.Releases
	}
	return []schemas.Effect{effect}
}

// MountPath is a mount point, or a swap area.
type MountPath string

func (p MountPath) Check() error {
	if p == "none" || p == "swap" {
		return fmt.Errorf(`must be the swap file or device itself, such as "/swapfile" or "/dev/disk/by-uuid/…", not %q`, p)
	}
	if err := field.Path(p).Check(); err != nil {
		return err
	}
	return MountDevice(p).Check()
}

func (p MountPath) Clean() string { return field.Path(p).Clean() }

// MountDevice is the first field of an entry, without its escapes.
type MountDevice string

func (d MountDevice) Check() error {
	if d == "" || d[0] == '-' || d[0] == '#' || len(d) > schemas.MaxPath || strings.ContainsFunc(string(d), unicode.IsControl) {
		return fmt.Errorf("must be one line of up to %d bytes that starts with neither - nor #, not %.100q", schemas.MaxPath, d)
	}
	return nil
}

var mountType = regexp.MustCompile(`^\w[\w.,+-]*$`)

// MountType is that of a file system.
type MountType string

func (t MountType) Check() error {
	if !mountType.MatchString(string(t)) || len(t) > schemas.MaxFileName {
		return fmt.Errorf(`must be a type such as "ext4", not %.100q`, t)
	}
	return nil
}

// mountOption may have commas only between quotes.
var mountOption = regexp.MustCompile(`^(?:[^,"\pC]|"[^"\pC]*")+$`)

// MountOptions are the fourth field of an entry.
type MountOptions []string

func (o MountOptions) Check() error {
	if len(o) == 0 {
		return errors.New(`must not be empty; write ["defaults"]`)
	}
	for _, option := range o {
		switch name, value, _ := strings.Cut(option, "="); {
		case len(option) > schemas.MaxPath || !mountOption.MatchString(option):
			return errors.New(`must list each option on its own, as in ["noatime", "nodev"]`)
		case slices.Contains([]string{"pass", "password", "password2", "secret"}, name) && value != "":
			return fmt.Errorf("must not hold %s, since everyone may read %s; put it in a private file, and name that with credentials or secretfile", name, Fstab)
		case option == "remount" || option == "move":
			return fmt.Errorf("must not hold %s, which a boot could not carry out; new options are applied without it", option)
		}
	}
	return nil
}

// MountPass is the sixth field of an entry.
type MountPass int64

func (p MountPass) Check() error {
	if p < 0 || p > 9 {
		return errors.New("must be from 0 to 9")
	}
	return nil
}
