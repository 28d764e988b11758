// Package lifecycle is Terraform's plan, apply, refresh, destroy and import,
// written once for every kind and for any number of hosts. A kind supplies a
// Model, which translates between its attributes and its spec. Package declare derives that.
//
// model.go is that contract. adapter.go erases its types, and instance.go decodes
// and asks it. Each other file is one step of a resource's life.
package lifecycle

import (
	"encoding/json"
	"io"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
)

// Definition is the part of a resource that is not code.
type Definition struct {
	// Name follows "system_".
	Name        string
	Description string
	// Attributes are the kind's own.
	Attributes map[string]schema.Attribute
	// ImportKey is the form of the KEY in an import id, such as "PATH", and empty if there is no import.
	// The attributes that it spells in capitals make up the resource's identity; one in brackets is optional there too.
	ImportKey string
	// Outputs names the computed attributes that only a host can supply; see Model.Report.
	Outputs []string
	// Contents names the attributes that hold a file's content; see ContentFile.
	Contents []string
	// Secrets names the attributes that the history does not have in clear.
	Secrets []string
	// Rendered is the attribute whose text can come from a template, if there is one. A host's text is its On.Variant.
	Rendered string
	// FilledByHost marks a kind whose plan keeps values that its host filled in, and so has to know Planning.Moves.
	FilledByHost bool
	// RunsOnce marks a kind whose work cannot be seen on a host, and must not be repeated.
	RunsOnce bool
	// RollsOut is set for the kind whose change is that of the deferred resources in its Triggers. It gives the settings of a rollout.
	RollsOut func(attributes tfvalue.Values) tfvalue.Values
}

// Model is one resource's own attributes, with all that its kind does otherwise than the others. Memo is what the
// kind keeps about each host, as JSON in private state. What to undo is in the host's record.
type Model[Spec schemas.Spec, State, Memo any] interface {
	Untyped
	// ToSpec is the spec for a host.
	ToSpec(on On[Memo]) (Spec, Need)
	DecodeState(encoded json.RawMessage) (State, error)
	// FromState writes what a single host holds into the attributes, so that the plan shows the repair.
	FromState(on On[Memo], found State)
	// Inspector returns a test for drift that the spec of a refresh cannot express, or nil if there can be none.
	Inspector(on On[Memo]) func(found State) []schemas.Drift
	// Remember returns the memo after a converge or an import that got as far as looking.
	Remember(on On[Memo], done Done[Spec, State]) Memo
	// Report follows an apply. It sets the Outputs, which hold their previous values, and what the host fills in.
	Report(report Report[State])
	// Occasion names the cause of an act, such as a command or a restart, that a host must not repeat for the same cause.
	Occasion(on On[Memo]) string
	// Undo is a command that undoes the resource, which the host's record may not keep.
	Undo(memo Memo) (command schemas.Spec, has bool)
	// Secret is a write-only attribute whose value may change only with the attribute NAME_version.
	Secret(memo Memo) Secret
}

// Untyped is the part of a Model that is the same for every spec, state and memo.
type Untyped interface {
	// Load reads the attributes. Store writes back to the same map what other methods have changed.
	Load(values tfvalue.Values)
	Store()
	// Upgrade changes attributes that an earlier release filled in otherwise.
	Upgrade() (changed bool)
	// Plan fills in what follows from the configuration.
	Plan(plan *Planning)
	// Key names the thing in ids and errors.
	Key() (key string, known bool)
	// Identity tells apart things that share a Key, such as the lines of one file.
	Identity() []string
	// Import sets the attributes that the KEY of an import id stands for. It does nothing else, for an import by identity sets them without it.
	Import(key string) error
	// Triggers are lists of values, revisions among them, whose changes the resource acts on.
	Triggers() [][]string
	// Follows is a file on the host that the thing is made from. The resource is due wherever the same run may change that.
	Follows() (path string)
	// Variants is the attribute that gives each host a text of its own. It is nil unless that is set and known.
	// If attribute is empty, a host may lack one.
	Variants() (attribute string, byHost map[string]string)
	// ContentFile holds the Contents. Unless everyone on the host may read it, the state gets digests. An empty path is always private.
	ContentFile() string
	// IsIrreversible reports whether a destroy can lose what no create brings back, and whether that of any resource of the kind can.
	// A rename must then be declared.
	IsIrreversible() (is, canBe bool)
	// Check is what a refresh asks of a kind that RunsOnce, or nil. It answers with the kind's State. variant is as in On.
	Check(variant *string) schemas.Spec
	// Retries says how often a converge is repeated whose command has failed, and after how long.
	Retries() (count int, delay time.Duration)
	// LoadSource reads content on the Terraform machine, before any host is touched. It returns nil if that fits in the spec.
	LoadSource(dataDir string) (Opener, error)
	// NeedsUpload reports whether a host with this drift and state lacks any of that content.
	// It hears of every host before the Opener is called, which may leave out what none lacks.
	NeedsUpload(drift []schemas.Drift, found json.RawMessage) bool
}

// Opener opens content to upload.
type Opener = func() (io.ReadCloser, error)

// Purpose is why a Model is asked.
type Purpose int

// The purposes.
const (
	Apply Purpose = iota
	Refresh
	Import
	// Leave wants the spec that was last applied, to name its things.
	Leave
)

// On is one host as a Model sees it. Hosts that look alike share a spec.
type On[Memo any] struct {
	Purpose Purpose
	// Fleet says that the resource uses hosts, so FromState will not be called.
	Fleet bool
	// Variant is the host's own of the Variants, or what the template gives for it.
	Variant *string
	Memo    Memo
	// Stamps has one entry for each list of Triggers. It changes when
	// the list fires on this host, and is empty for an empty list.
	Stamps []string
	// Drift is what the last refresh found.
	Drift []schemas.Drift
	// Salt is random, and lasts as long as the resource.
	Salt string
	// Unset has, for an Apply, the attributes that the configuration leaves out.
	// A value in one of them was filled in from the host, and is not wanted of it.
	Unset map[string]bool
}

// Need is how much a host needs a spec.
type Need int

const (
	// Nothing is to be sent. A refresh only checks which machine answers.
	Nothing Need = iota
	// IfDifferent converges a host that is new, has drifted or was given another spec.
	IfDifferent
	// Now converges the host whatever else is known.
	Now
)

// Done is how a job went. After is Before if nothing changed.
type Done[Spec, State any] struct {
	Spec          Spec
	Before, After State
	Failed        bool
	// Made says that the thing is our doing.
	Made bool
	// Acted says that an earlier job had acted on the occasion.
	Acted bool
}

// Planning is what Model.Plan may use.
type Planning struct {
	// Prior has the attributes of the state. It is nil on create.
	Prior       tfvalue.Values
	Diagnostics *diag.Diagnostics
	DataDir     string
	// Fleet says that the resource uses hosts.
	Fleet bool
	// Moves says that it may be for another machine than before, so that what a host filled in does not hold.
	Moves   bool
	replace path.Paths
}

// Replace replaces the resource, for the change of an attribute.
func (p *Planning) Replace(attribute string) { p.replace = append(p.replace, path.Root(attribute)) }

// Refuse fails the plan, for the value of an attribute.
func (p *Planning) Refuse(attribute string, problem error) {
	p.Diagnostics.Append(report.Invalid(attribute, problem)...)
}

// Secret is the write-only value of a Model, and what one host has of it. It is zero if the value is not set or not known.
type Secret struct {
	Attribute, Digest string
	// Verifier is the Verifier of the value that the host was given. It is empty unless that had the configured version.
	Verifier string
	// Drift is what a refresh calls a change of the value on the host.
	Drift schemas.Drift
}

// Report is what the hosts hold after an apply.
type Report[State any] struct {
	Fleet   bool
	Members []string
	// Former is the host of a resource that had no hosts before this apply.
	Former string
	// Renamed has the former name of each member that had another.
	Renamed map[string]string
	// States covers the members on which this apply succeeded.
	States map[string]State
	Warn   func(host, message string)
}

// Single is what the host of a resource without hosts now holds, if the apply has succeeded there.
func (r Report[State]) Single() (state State, has bool) {
	if !r.Fleet && len(r.Members) == 1 {
		state, has = r.States[r.Members[0]]
	}
	return state, has
}
