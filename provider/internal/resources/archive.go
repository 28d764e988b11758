package resources

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/tree"
)

var archiveDocs = catalog.Docs{
	"source": "An archive on the machine that runs Terraform. It stays out of the state, and is refused if it changes between plan and apply.",
	"owner": "The owner of all that is unpacked, and of a `path` that the resource creates, by name or id. " +
		"Directories that were there keep theirs. The archive's own owners are never used.",
	"group":  "Their group, by name or id.",
	"sha256": "The digest of `source`, in hex. Null with `remote_source`.",
}

type archive struct {
	declare.Base[kinds.Archive, kinds.ArchiveState, archiveMemo]
	Source localPath `json:"source" attr:"optional,unrecoverable,one_of=remote_source"`
	Owner  nameOrID  `json:"owner" attr:"optional"`
	Group  nameOrID  `json:"group" attr:"optional"`
	treeUpload
}

// nameOrID is an owner or a group, as tar and chown take it.
type nameOrID string

func (n nameOrID) split() (field.AccountName, *field.ID) {
	if number, err := strconv.ParseUint(string(n), 10, 32); err == nil && number <= schemas.MaxID {
		return "", new(field.ID(number))
	}
	return field.AccountName(n), nil
}

func (n nameOrID) Check() error {
	if name, id := n.split(); id == nil {
		return name.Check()
	}
	return nil
}

type archiveMemo struct {
	// Created says that the directory is our doing.
	Created bool `json:"created,omitempty"`
	// Record stays what it first was, so that a later archive supersedes the earlier.
	Record string `json:"record,omitempty"`
}

func (a *archive) Identity() []string { return []string{cmp.Or(string(a.Source), a.Follows())} }

func (a *archive) Follows() string {
	if a.Spec.RemoteSource == "" {
		return ""
	}
	return a.Spec.RemoteSource.Clean()
}

func (a *archive) Plan(plan *lifecycle.Planning) {
	a.Base.Plan(plan)
	if a.IsNull("source") {
		return
	}
	a.SetUnknown("sha256")
	if a.IsKnown("source") {
		a.SHA256 = planSource(plan, a.Source, digestFile)
	}
	// Unpacking is slow, so an archive that is applied already is not checked again.
	checked := a.SHA256 == plan.Prior.Text("sha256") && a.Stays(plan, "strip_components") && a.Stays(plan, "include") && a.Stays(plan, "exclude")
	if !checked && a.SHA256 != "" && a.IsKnown("strip_components", "include", "exclude") {
		if _, err := a.read(); err != nil {
			plan.Refuse("source", err)
		}
	}
}

// archives spares the instances that share an archive, and their plans and applies, from each reading it.
var archives sync.Map

func (a *archive) read() (localTree, error) {
	source, err := findSource(a.Source)
	if err != nil {
		return localTree{}, err
	}
	type reading struct {
		localFile
		recipe string
	}
	key := reading{source, a.Spec.Recipe()}
	read, _ := archives.LoadOrStore(key, sync.OnceValues(func() (localTree, error) { return source.readArchive(tree.ChoiceOf(a.Spec)) }))
	found, err := read.(func() (localTree, error))()
	if err != nil {
		return found, fmt.Errorf("%s: %w", a.Source, err)
	}
	return found, nil
}

func (l localFile) readArchive(choice tree.Choice) (localTree, error) {
	ctx := context.Background()
	with := func(use func(*io.SectionReader) error) error {
		file, err := os.Open(l.path)
		if err != nil {
			return err
		}
		defer file.Close()
		return use(io.NewSectionReader(file, 0, l.size))
	}
	var listed *tree.Archive
	err := with(func(file *io.SectionReader) (err error) {
		listed, err = tree.ReadArchive(ctx, file, choice)
		return err
	})
	if err != nil {
		return localTree{}, err
	}
	digest, err := l.digest()
	return localTree{digest, listed.Manifest, func(offer func(string, tree.Opener) error) error {
		return with(func(file *io.SectionReader) error { return listed.Contents(ctx, file)(offer) })
	}}, err
}

func (a *archive) LoadSource(dataDir string) (lifecycle.Opener, error) {
	if a.Source == "" {
		return nil, nil
	}
	source, err := a.read()
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	return a.load(dataDir, a.Source, source)
}

func (a *archive) NeedsUpload(_ []schemas.Drift, found json.RawMessage) bool { return a.lacks(found) }

func (a *archive) ToSpec(on lifecycle.On[archiveMemo]) (kinds.Archive, lifecycle.Need) {
	spec, need := a.Base.ToSpec(on)
	if a.Owner != "" {
		spec.Owner, spec.UID = a.Owner.split()
	}
	if a.Group != "" {
		spec.Group, spec.GID = a.Group.split()
	}
	// Not a random name: the resource that continues this one has no memo, and must find its record.
	spec.Tree = a.tree(cmp.Or(on.Memo.Record, schemas.Digest([]byte(a.Identity()[0]))[:12]))
	spec.OwnsPath = on.Memo.Created
	return spec, need
}

func (*archive) Remember(on lifecycle.On[archiveMemo], done lifecycle.Done[kinds.Archive, kinds.ArchiveState]) archiveMemo {
	return archiveMemo{on.Memo.Created || done.Made, done.Spec.Record}
}

func (a *archive) FromState(_ lifecycle.On[archiveMemo], found kinds.ArchiveState) {
	if a.Source != "" {
		a.SHA256 = found.SHA256
	}
}
