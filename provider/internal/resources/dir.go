package resources

import (
	"encoding/json"
	"fmt"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

var dirDocs = catalog.Docs{
	"source": "A directory on the machine that runs Terraform, of up to 100,000 entries and 16 GiB. Its contents go into `path`, " +
		"with the owner and group of that. They stay out of the state, and are refused if they change between plan and apply. " +
		"If it is unset again, they stay until the destroy.",
	"sha256": "A digest of the names, contents and modes in `source`, in hex. Null without one.",
}

type dir struct {
	declare.Base[kinds.Dir, kinds.DirState, dirMemo]
	Source localPath `json:"source" attr:"optional,unrecoverable"`
	treeUpload
}

type dirMemo struct {
	// Filled says that the host may have a tree from this resource, even if that has no source any more.
	Filled bool `json:"filled,omitempty"`
}

func (d *dir) hasTree() bool { return !d.IsNull("source") && !d.IsAbsent() }

func (d *dir) read(source localPath) (localTree, error) {
	return readLocalTree(source, sourceModesUnder(d.Spec.EntryModes), d.Spec.Exclude)
}

func (d *dir) Plan(plan *lifecycle.Planning) {
	d.Base.Plan(plan)
	if !d.hasTree() {
		return
	}
	d.SetUnknown("sha256")
	if d.IsKnown("ensure", "source", "file_mode", "dir_mode", "exclude") {
		d.SHA256 = planSource(plan, d.Source, func(written localPath) (string, error) {
			source, err := d.read(written)
			return source.digest, err
		})
	}
}

func (d *dir) LoadSource(dataDir string) (lifecycle.Opener, error) {
	if !d.hasTree() {
		return nil, nil
	}
	source, err := d.read(d.Source)
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	return d.load(dataDir, d.Source, source)
}

func (d *dir) NeedsUpload(_ []schemas.Drift, found json.RawMessage) bool { return d.lacks(found) }

func (d *dir) ToSpec(on lifecycle.On[dirMemo]) (kinds.Dir, lifecycle.Need) {
	spec, need := d.Base.ToSpec(on)
	spec.Report.Names = on.Purpose == lifecycle.Import
	if d.IsAbsent() {
		spec.Purge, spec.EnforceOwnership, spec.EntryModes, spec.Exclude = false, false, kinds.EntryModes{}, nil
	}
	if d.hasTree() {
		spec.Tree = d.tree(kinds.DirRecord)
	} else if d.IsAbsent() && on.Memo.Filled {
		spec.Tree = kinds.Tree{Record: kinds.DirRecord, Withdraw: kinds.WithdrawAll}
	}
	return spec, need
}

func (*dir) Remember(on lifecycle.On[dirMemo], done lifecycle.Done[kinds.Dir, kinds.DirState]) dirMemo {
	withdrawn := done.Spec.Withdraw != "" && !done.Failed
	return dirMemo{done.Spec.IsPlaced() || on.Memo.Filled && !withdrawn}
}

func (d *dir) IsIrreversible() (is, canBe bool) { return d.Spec.Recursive, true }

func (d *dir) FromState(on lifecycle.On[dirMemo], found kinds.DirState) {
	if showNode(on.Purpose, &d.Spec.Ensure, &d.Spec.Ownership, found.Node, schemas.Directory) && d.Source != "" {
		d.SHA256 = found.SHA256
	}
}

type dirAnswer struct {
	nodeAnswer
	Entries []string `json:"entries"`
}

type dirQuestion struct {
	Path field.Path `json:"path" attr:"required"`
	kinds.Selection
}

var dirData = query.Data[dirQuestion, kinds.Dir, kinds.DirState, *dirAnswer]{
	Name: "dir",
	DataSource: catalog.DataSource{
		Doc: "Lists a directory, or searches it. An entry must pass all the tests that are set. A search that finds more than 100,000 entries " +
			"or 4 MiB of names is an error, and so is one that may not enter a directory.",
		Inputs: nodeInputs.With(catalog.Docs{
			"recursive":   "Search the directories beneath it too. Links are not followed, and other file systems are not entered.",
			"patterns":    "Shell patterns, such as `*.log`, of which one must match an entry's own name.",
			"type":        "`file`, `directory` or `link`. By default, all.",
			"older_than":  "The least time since the last modification, by the host's clock and to within a minute, such as `90m`, `12h`, `30d` or `2w`.",
			"larger_than": "Only files of more than this size: bytes, or with `K`, `M`, `G` or `T` for powers of 1,024, such as `10M`.",
		}),
		Outputs: nodeOutputs.With(catalog.Docs{"entries": "The names in it, sorted, hidden ones included. With `recursive`, they are paths from `path`."}),
	},
	Ask: func(q dirQuestion) kinds.Dir {
		return kinds.Dir{Path: q.Path, Report: kinds.DirReport{Entries: true, Names: true}, Selection: q.Selection}
	},
	Answer: func(_ dirQuestion, found kinds.DirState, _ func(string)) (*dirAnswer, error) {
		if found.Type != schemas.Directory {
			return nil, checkType(found.Node, schemas.Directory)
		}
		return &dirAnswer{nodeAnswer{true, found.Owned}, found.Entries}, nil
	},
}
