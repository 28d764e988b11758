package kinds

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

const selinuxNote = "A plan reads only the host's local changes to the policy, which is quick. So one that the policy itself has is made " +
	"a local change too, and only a local change can be imported. An apply fails where SELinux is disabled; permissive will do. "

// selinuxPolicy is embedded by the specs that change the policy.
type selinuxPolicy struct{}

// Locks has that of packages, whose scripts change the policy too.
func (selinuxPolicy) Locks() []string { return []string{PkgLock} }

// SELinuxBoolean is a switch of the policy, both now and after a boot.
type SELinuxBoolean struct {
	Name SELinuxName `json:"name" attr:"required,key"`
	// Value is nil for the one that the host has.
	Value *bool `json:"value,omitempty" attr:"required"`
	// Unpinned has an undo give the boot back to the policy's default. AtBoot is otherwise the value for that.
	Unpinned bool  `json:"unpinned,omitempty"`
	AtBoot   *bool `json:"at_boot,omitempty"`
	catalog.Base
	selinuxPolicy
}

// SELinuxBooleanState is what a host says of a SELinuxBoolean.
type SELinuxBooleanState struct {
	Exists bool  `json:"exists"`
	Value  *bool `json:"value,omitempty"`
	// AtBoot is nil if it is Unpinned.
	Unpinned bool  `json:"unpinned,omitempty"`
	AtBoot   *bool `json:"at_boot,omitempty"`
}

var _ = catalog.Register[SELinuxBoolean, SELinuxBooleanState](catalog.Resource{
	Doc: "A boolean of the SELinux policy, both now and after a boot. A plan shows a difference in either.\n\n" + selinuxNote +
		"Destroy brings back the values that the resource found. A change of `name` replaces the resource.",
	ImportKey: "NAME",
	Attributes: catalog.Docs{
		"name":  "One of those that `getsebool -a` lists, such as `httpd_can_network_connect`.",
		"value": "`true` or `false`.",
	},
})

var _ catalog.Drifter[SELinuxBooleanState] = SELinuxBoolean{}

func (SELinuxBoolean) Kind() string { return "selinux_boolean" }

func (b SELinuxBoolean) Key() string { return string(b.Name) }

func (b SELinuxBoolean) Drift(found SELinuxBooleanState) []schemas.Drift {
	drift := drifts(catalog.Compare(b, found))
	if found.Exists && !b.Undo && len(drift) == 0 {
		drift.note(found.AtBoot == nil, "not set at boot")
		drift.note(found.AtBoot != nil && *found.AtBoot != *found.Value, "another value at boot")
	}
	return drift
}

// SELinuxContext gives the files whose paths match a pattern a type.
type SELinuxContext struct {
	Pattern SELinuxPattern `json:"pattern" attr:"required,key"`
	Type    SELinuxName    `json:"type,omitempty" attr:"needed"`
	Ensure  schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	catalog.Base
	selinuxPolicy
}

// SELinuxContextState is what a host says of a SELinuxContext.
type SELinuxContextState struct {
	Exists bool   `json:"exists"`
	Type   string `json:"type,omitempty"`
	// OverriddenBy is a wider pattern that wins since it was added later.
	OverriddenBy string `json:"overridden_by,omitempty"`
	// Mislabeled is about the directory or file at which the pattern starts.
	Mislabeled bool `json:"mislabeled,omitempty"`
}

var _ = catalog.Register[SELinuxContext, SELinuxContextState](catalog.Resource{
	Doc: "The SELinux type of the files whose paths match a pattern, as with `semanage fcontext`. Each change relabels the files that match, and " +
		"no others. A plan checks the label of the path at which the pattern starts, and not of all beneath it. " +
		"A pattern that starts beneath another wins, in whichever order they are created.\n\n" + selinuxNote +
		"Destroy brings back what the resource found, and relabels again. A change of `pattern` replaces the resource.",
	ImportKey: "PATTERN",
	Attributes: catalog.Docs{
		"pattern": "A regular expression for whole paths, such as `/srv/www(/.*)?`. It applies to files of every sort.",
		"type":    "Such as `httpd_sys_content_t`.",
	},
})

var _ catalog.Drifter[SELinuxContextState] = SELinuxContext{}

func (SELinuxContext) Kind() string { return "selinux_context" }

func (c SELinuxContext) Key() string { return string(c.Pattern) }

func (c SELinuxContext) Drift(found SELinuxContextState) []schemas.Drift {
	drift := drifts(catalog.Compare(c, found))
	if found.Exists && !c.Undo && len(drift) == 0 {
		drift.note(found.OverriddenBy != "", schemas.Driftf("overridden by %s", found.OverriddenBy))
		drift.note(found.Mislabeled, schemas.DriftLabel)
	}
	return drift
}

// SELinuxPort gives some ports a type.
type SELinuxPort struct {
	Protocol SELinuxProtocol `json:"protocol" attr:"default=tcp,key"`
	Port     PortRange       `json:"port" attr:"required,key,cleaned"`
	Type     SELinuxName     `json:"type,omitempty" attr:"needed"`
	Ensure   schemas.Ensure  `json:"ensure,omitempty" attr:"importable"`
	catalog.Base
	selinuxPolicy
}

// SELinuxPortState is what a host says of a SELinuxPort.
type SELinuxPortState struct {
	Exists bool   `json:"exists"`
	Type   string `json:"type,omitempty"`
}

var _ = catalog.Register[SELinuxPort, SELinuxPortState](catalog.Resource{
	Doc: "The SELinux type of a port, as with `semanage port`. It takes the place of one that the policy assigns.\n\n" + selinuxNote +
		"Destroy brings back what the resource found. A change of `port` or `protocol` replaces the resource.",
	ImportKey: "[PROTOCOL:]PORT",
	Attributes: catalog.Docs{
		"port":     "A port, or a range such as `8000-8100`.",
		"protocol": "`tcp` (the default), `udp`, `sctp` or `dccp`.",
		"type":     "Such as `http_port_t`.",
	},
})

func (SELinuxPort) Kind() string { return "selinux_port" }

func (p SELinuxPort) Key() string { return string(p.Protocol) + ":" + p.Port.Clean() }

var selinuxName = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)

// SELinuxName is that of a type or a boolean.
type SELinuxName string

func (n SELinuxName) Check() error {
	if !selinuxName.MatchString(string(n)) || len(n) > schemas.MaxFileName {
		return fmt.Errorf("must be one name from the policy, of letters, digits and _, not %.100q", n)
	}
	return nil
}

// SELinuxProtocol is that of a port.
type SELinuxProtocol string

func (p SELinuxProtocol) Check() error { return field.CheckOneOf(p, "tcp", "udp", "sctp", "dccp") }

// SELinuxPattern is a regular expression for paths.
type SELinuxPattern string

func (p SELinuxPattern) Check() error {
	forbidden := func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || r == '"' || r == '\'' }
	switch {
	case len(p) > schemas.MaxPath:
		return fmt.Errorf("is %d bytes long; the limit is %d", len(p), schemas.MaxPath)
	case !strings.HasPrefix(string(p), "/"):
		return fmt.Errorf(`must start with /, as "/srv/www(/.*)?" does, not %q`, p)
	case strings.ContainsFunc(string(p), forbidden):
		return errors.New(`must be ASCII, with no space or quote; write such a byte in hex, as \x20`)
	case len(p) > 1 && strings.HasSuffix(string(p), "/"):
		return errors.New(`must not end in /, which no path does; end it in (/.*)? for a directory and all in it`)
	}
	if _, err := regexp.Compile(string(p)); err != nil {
		return fmt.Errorf("is not a regular expression: %w", err)
	}
	return nil
}
