package kinds

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// The files that name a host's time zone, and the folder of all zones.
const (
	LocaltimeFile = "/etc/localtime"
	TimezoneFile  = "/etc/timezone"
	ZoneFolder    = "/usr/share/zoneinfo/"
)

// Timezone is a host's time zone.
type Timezone struct {
	// Name is empty for the one that the host has.
	Name ZoneName `json:"name,omitempty" attr:"required"`
	// Files are what an undo brings back. They go before Name.
	Files *ZoneFiles `json:"files,omitempty"`
	catalog.Base
}

// ZoneFiles are LocaltimeFile, which is missing if it has neither a Link nor a Mode, and TimezoneFile.
type ZoneFiles struct {
	Link string `json:"link,omitempty"`
	// Copy, Mode and Owner are those of a plain file.
	Copy  []byte        `json:"copy,omitempty"`
	Mode  *schemas.Mode `json:"mode,omitempty"`
	Owner string        `json:"owner,omitempty"`
	// Text is nil if there is no TimezoneFile.
	Text *string `json:"text,omitempty"`
}

// TimezoneState is what a host says of a Timezone.
type TimezoneState struct {
	// Name is empty unless LocaltimeFile is a link to a zone that the host has.
	Name  string    `json:"name,omitempty"`
	Files ZoneFiles `json:"files"`
}

var _ = catalog.Register[Timezone, TimezoneState](catalog.Resource{
	Doc: "A host's time zone, with or without systemd. `/etc/localtime` becomes a symbolic link to the zone, in one step. " +
		"Where the host has `/etc/timezone`, that names the zone too. A difference in either plans an update. " +
		"Programs that are running, such as cron, may keep the old zone until they are restarted.\n\n" +
		"Destroy brings back what the resource changed: the old link, a plain copy of a zone, or no `/etc/localtime` at all, " +
		"and the text of `/etc/timezone`. Only a zone that is set by a link can be imported.",
	ImportKey: "timezone",
	Attributes: catalog.Docs{
		"name": "Such as `Europe/Berlin` or `UTC`. The host must have it in `/usr/share/zoneinfo`, which the package `tzdata` fills.",
	},
})

var _ interface {
	catalog.Drifter[TimezoneState]
	schemas.LinkLocker
} = Timezone{}

func (Timezone) Kind() string { return "timezone" }

func (Timezone) Key() string { return "timezone" }

func (Timezone) Locks() []string { return []string{LocaltimeFile, TimezoneFile} }

// LocksLinks keeps the lock out of ZoneFolder.
func (Timezone) LocksLinks() {}

var zoneName = regexp.MustCompile(`^\w[\w+-]{0,63}(/\w[\w+-]{0,63}){0,3}$`)

// ZoneName is the path of a zone in ZoneFolder.
type ZoneName string

func (n ZoneName) Check() error {
	// Debian's zone "localtime" is a link back to LocaltimeFile.
	if !zoneName.MatchString(string(n)) || path.Base(string(n)) == "localtime" {
		return fmt.Errorf(`must name a time zone, such as "Europe/Berlin" or "UTC", not %q`, n)
	}
	return nil
}

// Stale names the files that are not as the spec wants them. A TimezoneFile is never made or deleted.
func (t Timezone) Stale(found TimezoneState) (localtime, timezone bool) {
	has := found.Files
	if old := t.Files; old != nil {
		localtime = has.Link != old.Link || has.Owner != old.Owner || !bytes.Equal(has.Copy, old.Copy)
		return localtime, has.Text != nil && old.Text != nil && *has.Text != *old.Text
	}
	name := cmp.Or(string(t.Name), found.Name)
	return found.Name == "" || found.Name != name, has.Text != nil && strings.TrimSpace(*has.Text) != name
}

func (t Timezone) Drift(found TimezoneState) (drift []schemas.Drift) {
	localtime, timezone := t.Stale(found)
	if localtime && found.Name == "" {
		drift = append(drift, LocaltimeFile+" is no link to a zone")
	} else if localtime {
		drift = append(drift, "name")
	}
	if timezone {
		drift = append(drift, "another name in "+TimezoneFile)
	}
	return drift
}
