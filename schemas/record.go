package schemas

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Resource is the Terraform resource for which a job runs. Such a job goes through the host's record.
type Resource struct {
	ResourceName
	// Signature is the same for a resource and its successor: the retry of its create, or its new name.
	Signature string `json:"signature,omitempty"`
	// Selectors is the same for resources with the same hosts.
	Selectors string `json:"selectors,omitempty"`
	// Lineage is the part of the revision that a successor keeps.
	Lineage string `json:"lineage,omitempty"`
	// Generation is the least Stamp that a change by this job may get.
	Generation int `json:"generation,omitempty"`
	// Occasion names what calls for an act, such as a command or a restart. A host acts once on each.
	Occasion string `json:"occasion,omitempty"`
	// Cause is set for a resource that has triggers.
	Cause *Cause `json:"cause,omitempty"`
	// Probe is how it will refresh, if the record may keep that.
	Probe *Probe `json:"probe,omitempty"`
	// Arriving says that the resource knows of no earlier job on this host.
	Arriving bool `json:"arriving,omitempty"`

	// Replays marks a job that repeats one of the history. It only enters its things, for a host that has lost its record.
	Replays bool `json:"replays,omitempty"`

	// Peers has the plan's other resources that concern the same things. It is nil if the plan is not known.
	Peers map[string]Intent `json:"peers,omitzero"`

	// Inherits is what the resource did before this record knew of it.
	Inherits []Declaration `json:"inherits,omitempty"`
	// WroteContent says that the content on the host is the resource's own, though the record cannot know.
	WroteContent bool `json:"wrote_content,omitempty"`

	NoBackup bool `json:"no_backup,omitempty"`
	// Keep leaves the things that the resource declares no longer. Removals has those that go whoever made them.
	Keep     bool          `json:"keep,omitempty"`
	Removals []Declaration `json:"removals,omitempty"`
	// Undoes makes the job the undo of these things. It runs only if all of them are still due.
	Undoes []string `json:"undoes,omitempty"`
}

// Cause is the part of an Occasion that means the same after a state is lost: all but the revisions.
type Cause struct {
	// Act is a digest of what is done, and Triggers has one for each list of values that calls for it.
	Act      string   `json:"act"`
	Triggers []string `json:"triggers,omitempty"`
}

// ResourceName is how the record and its messages know a resource.
type ResourceName struct {
	ID      string `json:"id"`
	Project string `json:"project,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Key     string `json:"key,omitempty"`
}

// Label is the resource's type and thing.
func (n ResourceName) Label() string {
	if n.Key == n.Kind {
		return "system_" + n.Kind
	}
	return "system_" + n.Kind + " " + n.Key
}

func (n ResourceName) String() string {
	return fmt.Sprintf("%s (id %s, project %s)", n.Label(), n.ID, n.Project)
}

// Intent is what a plan does with a resource that is in the state.
type Intent string

// The intents.
const (
	Stays    Intent = "stays"
	Changes  Intent = "changes"
	Replaced Intent = "replaced"
	Leaves   Intent = "leaves"
)

// Record is a look at the host's record, or a change to that alone. All but Identify, List and Forget concern the job's Resource.
type Record struct {
	NoLocks
	Op RecordOp `json:"op,omitempty"`
	// ID is the resource to Forget.
	ID string `json:"id,omitempty"`
	// Receipt is what to Acknowledge.
	Receipt *Receipt `json:"receipt,omitempty" secret:"always"`

	// The rest shape a Withdraw.

	// ByLineage finds the resource by its Lineage, for a destroy that has lost the ID.
	ByLineage bool `json:"by_lineage,omitempty"`
	// Spare names the things that the same plan declares again.
	Spare []string `json:"spare,omitempty" secret:"always"`
	// Renewed says that the same plan creates a resource which may continue this one.
	Renewed bool `json:"renewed,omitempty"`
	// Purges take the place of the undo of their things, but only during this run.
	Purges []Declaration `json:"purges,omitempty" secret:"always"`
}

// Receipt says that a rollout has made a deferred change, of which the resource's state could not be told.
type Receipt struct {
	Stamp int `json:"stamp"`
	// Memo is what the state is to keep about the host.
	Memo []byte `json:"memo,omitempty"`
}

var _ CrossChecker = Record{}

// RecordOp is what a Record job does. The zero value, as an Observe, reports the resource's Standing.
type RecordOp string

// The operations. The first six are observed, and the rest converged.
const (
	Identify    RecordOp = "identify"    // which machine this is
	List        RecordOp = "list"        // all entries
	Export      RecordOp = "export"      // what the resource would have to inherit in another account's record
	Due         RecordOp = "due"         // the undos that can run
	Recall      RecordOp = "recall"      // what the project's earlier resources of this kind have acted on
	Survey      RecordOp = "survey"      // what the probes of the project's resources find
	Enter       RecordOp = "enter"       // puts the resource in the record, with what it Inherits
	Drain       RecordOp = "drain"       // a rollout begins on the host
	Return      RecordOp = "return"      // and ends
	Acknowledge RecordOp = "acknowledge" // keeps a Receipt
	Withdraw    RecordOp = "withdraw"    // the resource leaves the host
	Forget      RecordOp = "forget"
)

// Kind implements Spec.
func (Record) Kind() string { return "record" }

// Key implements Spec.
func (r Record) Key() string { return string(r.Op) }

// Changes reports whether the operation writes to the record.
func (r Record) Changes() bool {
	return !slices.Contains([]RecordOp{"", Identify, List, Export, Due, Recall, Survey}, r.Op)
}

func (r Record) CrossCheck() error {
	switch {
	case !slices.Contains([]RecordOp{"", Identify, List, Export, Due, Recall, Survey, Enter, Drain, Return, Acknowledge, Withdraw, Forget}, r.Op):
		return Invalidf("op", "cannot be %q", r.Op)
	case (r.Op == Forget) != (r.ID != ""):
		return Invalidf("id", "goes with forget, which needs it")
	}
	return nil
}

// RecordState answers a Record.
type RecordState struct {
	// Machine is the same through all names of a running machine, and differs on its clones.
	Machine  string        `json:"machine,omitempty"`
	Entries  []RecordEntry `json:"entries,omitempty" secret:"reply"`
	Readings []Reading     `json:"readings,omitempty" secret:"reply"`
}

// RecordEntry is one thing and one resource that declares it, or did last.
type RecordEntry struct {
	Thing    string       `json:"thing"`
	Resource ResourceName `json:"resource"`
	Status   string       `json:"status"`
}

// Standing is what the record says of a job's Resource when the job has ended.
type Standing struct {
	// Fault says why the record could not be used. The rest, but for Kept and Unkept, then means nothing.
	Fault *RecordFault `json:"fault,omitempty"`

	// Known says that the record has the resource, or for an Arriving one its predecessor.
	Known bool `json:"known,omitempty"`
	// New says that it had neither when a converge began.
	New bool `json:"new,omitempty"`
	// Doubted says that another resource has taken this one for the remains of a lost state.
	Doubted bool `json:"doubted,omitempty"`
	// Unsettled says that the record has a wish of the resource that was refused, or that a replacement has begun.
	Unsettled bool `json:"unsettled,omitempty"`
	// Replacing says that it is the latter.
	Replacing bool   `json:"replacing,omitempty"`
	Lineage   string `json:"lineage,omitempty"`
	// Stamp rises before each change that the resource makes.
	Stamp int `json:"stamp,omitempty"`
	// Acted says that the job's Occasion had been acted on already.
	Acted   bool `json:"acted,omitempty"`
	Drained bool `json:"drained,omitempty"`
	// Receipt is the last that was acknowledged.
	Receipt *Receipt `json:"receipt,omitempty"`
	// Made says that the first of the job's things is our doing, and Undoable that any of the resource's is.
	Made     bool `json:"made,omitempty"`
	Undoable bool `json:"undoable,omitempty"`

	// Due are the undos that can run now, the newest thing first.
	Due []Undo `json:"due,omitempty"`
	// Blocked are the resource's undos that cannot, since another resource needs the thing.
	Blocked []Blocked `json:"blocked,omitempty"`
	// Others counts the project's other resources on the host, and Siblings those of them with the same Selectors.
	Others   int `json:"others,omitempty"`
	Siblings int `json:"siblings,omitempty"`

	// Left says why an undo did not remove its things.
	Left []string `json:"left,omitempty"`
	// Kept are the files that were backed up before they were overwritten, and Unkept those that were too large.
	Kept   []string `json:"kept,omitempty"`
	Unkept []string `json:"unkept,omitempty"`

	Exported []Declaration `json:"exported,omitempty"`
	// Causes answers a Recall.
	Causes []Cause `json:"causes,omitempty"`
	// Note is what release 0.1.0 had left on the host for a resource with this Signature.
	Note json.RawMessage `json:"note,omitempty"`
}

// RecordFault is why a record cannot be used.
type RecordFault struct {
	// Unwritable says that it could be read, or is not there.
	Unwritable bool   `json:"unwritable,omitempty"`
	Message    string `json:"message"`
}

func (f *RecordFault) Error() string { return f.Message }

// Undo is the step that takes back a thing.
type Undo struct {
	Thing string `json:"thing"`
	// Name is as in Declaration.
	Name string   `json:"name"`
	Step UndoStep `json:"step"`
	// Resource declared the thing last.
	Resource ResourceName `json:"resource"`
}

// Blocked is a thing that stays for another resource's sake.
type Blocked struct {
	Thing string       `json:"thing"`
	For   ResourceName `json:"for"`
	// Run is the last in which that resource declared anything there.
	Run string `json:"run,omitempty"`
}
