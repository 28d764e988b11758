package resources

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/tree"
)

// localTree is a directory or an archive on the machine that runs Terraform.
type localTree struct {
	digest   string
	manifest tree.Manifest
	contents tree.Contents
}

// sourceModes says whose modes count. One that an attribute overrides must not reach the digest, which would then differ between checkouts.
type sourceModes struct{ ofFiles, ofDirs bool }

func sourceModesUnder(modes kinds.EntryModes) sourceModes {
	counts := func(change schemas.ModeChange, usual schemas.Mode, isDir bool) bool {
		return change.Apply(usual, isDir) != change.Apply(usual&0o700, isDir)
	}
	return sourceModes{
		ofFiles: counts(modes.FileMode, tree.PlainMode, false) || counts(modes.FileMode, tree.ExecutableMode, false),
		ofDirs:  counts(modes.DirMode, tree.ExecutableMode, true),
	}
}

// of keeps what git does of a mode, and takes away the rights to read that the source withholds.
func (m sourceModes) of(info fs.FileInfo) schemas.Mode {
	mode, own := tree.PlainMode, schemas.Mode(info.Mode().Perm())
	if info.IsDir() || own&0o100 != 0 {
		mode = tree.ExecutableMode
	}
	switch {
	case info.IsDir() && m.ofDirs:
		return mode & (own | 0o700)
	case !info.IsDir() && m.ofFiles:
		readers := own & 0o044
		return mode & (0o700 | readers | readers>>2)
	}
	return mode
}

func readLocalTree(written localPath, modes sourceModes, exclude kinds.PathPatterns) (localTree, error) {
	root, err := settings.LocalPath(string(written))
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return localTree{}, err
	}
	manifest, versions, err := listLocalTree(root, modes, exclude)
	if err != nil {
		// What vanishes during the walk must not pass for a source that has yet to be made.
		return localTree{}, errors.New(string(written) + ": " + err.Error())
	}
	for i, entry := range manifest {
		if entry.Type != schemas.Regular {
			continue
		}
		if manifest[i].SHA256, err = versions[entry.Name].digest(); err != nil {
			return localTree{}, errors.New(err.Error())
		}
	}
	return localTree{manifest.Digest(), manifest, func(offer func(string, tree.Opener) error) error {
		for _, entry := range manifest {
			if err := offer(entry.SHA256, func() (io.ReadCloser, error) { return os.Open(versions[entry.Name].path) }); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

// listLocalTree reads no file, so that a tree past a limit is refused quickly.
func listLocalTree(root string, modes sourceModes, exclude kinds.PathPatterns) (tree.Manifest, map[string]localFile, error) {
	var builder tree.Builder
	versions, unread := map[string]localFile{}, schemas.Digest(nil)
	err := filepath.Walk(root, func(at string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(root, at) // It lies beneath.
		switch excluded := exclude.Cover(filepath.ToSlash(name)); {
		case excluded && info != nil && info.IsDir():
			return filepath.SkipDir
		case excluded:
			return nil
		case err != nil || at == root && info.IsDir():
			return err
		case at == root:
			return errors.New("it is not a directory; for one file, use system_file or system_archive")
		}
		entry := tree.Entry{Name: filepath.ToSlash(name), Type: schemas.Special}
		switch info.Mode().Type() {
		case fs.ModeDir:
			entry.Type, entry.Mode = schemas.Directory, modes.of(info)
		case fs.ModeSymlink:
			entry.Type = schemas.Symlink
			entry.Target, err = os.Readlink(at)
		case 0:
			entry.Type, entry.Mode, entry.Size, entry.SHA256 = schemas.Regular, modes.of(info), info.Size(), unread
			versions[entry.Name] = localFile{path: at, size: info.Size(), modified: info.ModTime().UnixNano()}
		}
		return cmp.Or(err, builder.Add(entry))
	})
	return builder.Manifest(), versions, err
}

// treeUpload is what the models that send a local tree have in common.
type treeUpload struct {
	SHA256 string `json:"sha256" attr:"computed"`

	// The rest is set during an apply. lacking is what any host has asked for.
	manifest, pack []byte
	lacking        tree.Selection
}

func (t *treeUpload) tree(record string) kinds.Tree {
	return kinds.Tree{Record: record, SHA256: t.SHA256, Manifest: t.manifest, Pack: t.pack}
}

// load is the second half of LoadSource.
func (t *treeUpload) load(dataDir string, written localPath, source localTree) (lifecycle.Opener, error) {
	if err := confirmSource(dataDir, written, &t.SHA256, source.digest); err != nil {
		return nil, err
	}
	t.manifest = source.manifest.Encode()
	size := int64(len(t.manifest))
	for _, entry := range source.manifest {
		size += entry.Size
	}
	if size <= inlineSource {
		pack := bytes.NewBuffer([]byte{}) // A pack of nothing is still one.
		if err := tree.WritePack(pack, source.contents, source.manifest); err != nil {
			return nil, fmt.Errorf("source: %w", err)
		}
		t.pack = pack.Bytes()
		return nil, nil
	}
	return func() (io.ReadCloser, error) {
		var lacking []tree.Entry
		for i, entry := range source.manifest {
			if t.lacking.Has(i) {
				lacking = append(lacking, entry)
			}
		}
		return tree.Stream(func(pack io.Writer) error { return tree.WritePack(pack, source.contents, lacking) }), nil
	}, nil
}

// lacks notes what a host asks for, and reports whether that is anything.
func (t *treeUpload) lacks(found json.RawMessage) bool {
	var state kinds.TreeState
	_ = json.Unmarshal(found, &state) // A host that could not be looked at asks for nothing.
	t.lacking.Join(state.Lacks)
	return len(state.Lacks) > 0
}
