// Package lifecycle is Terraform's plan, apply, refresh, destroy and import,
// written once for every kind and for any number of hosts. A kind supplies a
// Model, which translates between its attributes and its spec.
//
// model.go is that contract. adapter.go erases its types, and instance.go decodes
// and asks it. Each other file is one step of a resource's life.
package lifecycle

import (
	"encoding/json"
	"io"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/schemas"
)

// Definition is the part of a resource that is not code.
type Definition struct {
	// Name follows "system_".
	Name        string
	Description string
	// Attributes are the kind's own, and match the fields of its Model.
	Attributes map[string]schema.Attribute
	// ImportKey is the form of the KEY in an import id, such as "PATH". The attributes that it spells
	// in capitals make up the resource's identity; one in brackets is optional there too.
	ImportKey string
	// Outputs names the computed attributes that only a host can supply; see Reporter.
	Outputs []string
	// FilledByHost marks a kind whose plan keeps values that its host filled in, and so has to know Planning.Moves.
	FilledByHost bool
	// RunsOnce marks a kind whose work cannot be seen on a host, and must not be repeated.
	RunsOnce bool
}

// Model is a pointer to the struct of a kind's attributes. Memo is what the
// kind keeps about each host, as JSON in private state. What to undo is in the host's record.
// Only Plan and Key see unknown values, but for the Outputs.
type Model[Self any, Spec schemas.Spec, State, Memo any] interface {
	*Self
	// Plan fills in what follows from the configuration. prior is nil on create.
	Plan(plan *Planning, prior *Self)
	// Key names the thing in ids and errors.
	Key() types.String
	// Want is the spec for a host.
	Want(on On[Memo]) (Spec, Need)
	// Remember returns the memo after a converge or an import that got as far as looking.
	Remember(on On[Memo], done Done[Spec, State]) Memo
	// Show writes what a single host holds into the attributes, so that the plan shows the repair.
	Show(on On[Memo], found State)
}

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
	// Fleet says that the resource uses hosts, so Show will not be called.
	Fleet bool
	// Variant is the host's own, for an Individual model.
	Variant *string
	Memo    Memo
	// Stamps has one entry for each list of a Triggered model. It changes when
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
}

// Planning is what Model.Plan may use.
type Planning struct {
	Diagnostics *diag.Diagnostics
	DataDir     string
	// Fleet says that the resource uses hosts.
	Fleet bool
	// Moves says that it may be for another machine than before, so that what a host filled in does not hold.
	Moves   bool
	replace path.Paths
}

// ReplaceIfChanged replaces the resource unless an attribute certainly keeps its value.
func (p *Planning) ReplaceIfChanged(name string, planned, prior attr.Value) {
	if !planned.Equal(prior) {
		p.replace = append(p.replace, path.Root(name))
	}
}

// A Model can also implement any of the following.
type (
	// Importer sets the attributes that the KEY of an import id stands for.
	// It does nothing else, for an import by identity sets them without it.
	Importer interface{ Import(key string) error }

	// Identified tells apart things that share a Key, such as the lines of one file.
	Identified interface{ Identity() string }

	// Triggered has lists of values, revisions among them, whose changes it acts on.
	Triggered interface{ Triggers() [][]string }

	// Occasioned asks for an act, such as a command or a restart, that a host must not repeat for the same occasion.
	Occasioned[Memo any] interface {
		Occasion(on On[Memo]) string
	}

	// Undoer is undone by a command, which the host's record may not keep.
	Undoer[Memo any] interface {
		Undo(memo Memo) (command schemas.Spec, has bool)
	}

	// Irreversible can lose in a destroy what no create brings back. A rename must then be declared.
	Irreversible interface{ IsIrreversible() bool }

	// Inheritor says what a memo of release 0.1.0 had to undo.
	Inheritor interface {
		Inherit(memo json.RawMessage) []schemas.Declaration
	}

	// Individual can have an attribute that gives each host a text of its own.
	Individual interface {
		// Variants names that attribute. It is nil unless the attribute is set and known.
		Variants() (attribute string, byHost map[string]string)
	}

	// Inspector finds drift that the spec of a refresh cannot express.
	Inspector[State, Memo any] interface {
		Inspect(on On[Memo], found State) (drift []schemas.Drift)
	}

	// Reporter sets the Outputs, which hold their previous values, after an apply.
	Reporter[State any] interface {
		Report(report Report[State], diagnostics *diag.Diagnostics)
	}

	// Uploader has content on the Terraform machine.
	Uploader interface {
		// Load comes before any host is touched. It returns nil if the content now fits in the spec.
		Load(dataDir string) (open func() (io.ReadCloser, error), err error)
		// NeedsUpload reports whether a host with this drift and state lacks any of the content.
		// It hears of every host before open is called, which may leave out what none lacks.
		NeedsUpload(drift []schemas.Drift, found json.RawMessage) bool
	}

	// Confidential has attributes into which Show puts what a file holds. Unless everyone on the host
	// may read that file, the state gets digests. An empty path is always private.
	Confidential interface {
		Contents() (path string, attributes []string)
	}

	// Versioned has a write-only attribute, whose value may change only with the attribute NAME_version.
	Versioned[Memo any] interface{ Secret(memo Memo) Secret }

	// Upgrader has attributes that an earlier release filled in otherwise.
	Upgrader interface{ Upgrade() (changed bool) }

	// Follower is made from a file on its host, and so is due wherever the same run may change that.
	Follower interface{ Follows() (path string) }
)

// Secret is the write-only value of a Versioned model, and what one host has of it. It is zero if the value is not set or not known.
type Secret struct {
	Attribute, Digest string
	// Witness is the Verifier of the value that the host was given. It is empty unless that had the configured version.
	Witness string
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
