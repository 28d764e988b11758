package mirror

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/tree"
)

// Origin is the same for all that is made of one source in one way.
type Origin struct {
	SHA256 string `json:"sha256"`
	Recipe string `json:"recipe,omitempty"`
}

// A record is what a host remembers of a tree. It is written before the files
// change, so that whatever becomes of a job, the next knows what may be there.
type record struct {
	Origin
	entries tree.Manifest
	// dropped are of earlier trees, and have yet to be removed.
	dropped []claim
	// found has the names that were there before any tree was.
	found map[string]bool
	// earlier has the fingerprints of our files that have yet to be replaced or removed.
	earlier map[string]bool
}

// A claim is a name that a tree has or had.
type claim struct {
	name  string
	isDir bool
}

// storedRecord has lists of names as bytes, each name followed by a NUL, since JSON holds only Unicode.
type storedRecord struct {
	Path string `json:"path"`
	Origin
	Manifest []byte `json:"manifest"`
	// Dropped has a slash after the name of a directory.
	Dropped []byte   `json:"dropped,omitempty"`
	Found   []byte   `json:"found,omitempty"`
	Earlier []string `json:"earlier,omitempty"`
}

// claims has all that the record's trees may have left on the host.
func (r record) claims() []claim {
	claims := make([]claim, 0, len(r.entries)+len(r.dropped))
	for _, entry := range r.entries {
		claims = append(claims, claim{entry.Name, entry.Type == schemas.Directory})
	}
	return append(claims, r.dropped...)
}

var errDamaged = errors.New("the record of the tree is damaged")

// readRecord returns the record's file too, which is of the type Missing if there is none.
func readRecord(ctx context.Context, host jobs.Host, at string) (record, jobs.Entry, error) {
	var r record
	file, err := host.Inspect(ctx, at, jobs.Want{ContentUpTo: schemas.MaxEditedFile})
	if err != nil || file.Type == schemas.Missing {
		return r, file, err
	}
	var stored storedRecord
	if json.Unmarshal(file.Content, &stored) != nil {
		return r, file, errDamaged
	}
	r.Origin, file.Content = stored.Origin, nil
	if r.entries, err = tree.Decode(stored.Manifest); err != nil {
		return r, file, errDamaged
	}
	for _, name := range texts.NulEnded(string(stored.Dropped)) {
		name, isDir := strings.CutSuffix(name, "/")
		if name == "" || path.Clean("/"+name) != "/"+name {
			return r, file, errDamaged
		}
		r.dropped = append(r.dropped, claim{name, isDir})
	}
	r.found, r.earlier = lists.Set(texts.NulEnded(string(stored.Found))), lists.Set(stored.Earlier)
	return r, file, nil
}

// Paths says what the tree of a record has put beneath dir. Of one that is damaged it knows nothing.
func Paths(ctx context.Context, host jobs.Host, recordFile, dir string) (map[string]jobs.PathUse, error) {
	r, _, err := readRecord(ctx, host, recordFile)
	if errors.Is(err, errDamaged) {
		return nil, nil
	}
	uses := map[string]jobs.PathUse{}
	for _, entry := range r.entries {
		use := jobs.PathUse{Made: !r.found[entry.Name], Dir: entry.Type == schemas.Directory}
		if !use.Dir {
			use.Content = fingerprintOf(entry)
			use.Wrote = []string{use.Content}
		}
		uses[path.Join(dir, entry.Name)] = use
	}
	return uses, err
}

func fingerprintOf(entry tree.Entry) string {
	if entry.Type == schemas.Symlink {
		return kinds.LinkState{Type: schemas.Symlink, Target: entry.Target}.Fingerprint()
	}
	return schemas.Fingerprint(entry.SHA256)
}

func (r record) encode(root string) []byte {
	stored := storedRecord{Path: root, Origin: r.Origin, Manifest: r.entries.Encode(), Earlier: lists.Keys(r.earlier)}
	for _, c := range r.dropped {
		stored.Dropped = append(stored.Dropped, c.name...)
		if c.isDir {
			stored.Dropped = append(stored.Dropped, '/')
		}
		stored.Dropped = append(stored.Dropped, 0)
	}
	for _, c := range r.claims() {
		if r.found[c.name] {
			stored.Found = append(append(stored.Found, c.name...), 0)
		}
	}
	encoded, _ := json.Marshal(stored) // Text and bytes always encode.
	return encoded
}

func (s *Survey) writeRecord(ctx context.Context, host jobs.Host, r record) (err error) {
	encoded := r.encode(s.goal.Path)
	if schemas.Digest(encoded) == s.recordFile.SHA256 {
		return nil
	}
	// Whoever takes the last record out of the folder removes that, perhaps just now.
	for range 3 {
		if s.recordFile.Type == schemas.Missing {
			folder := path.Dir(s.goal.Record)
			if err := jobs.MustChange(ctx, host, "create "+folder+" for the record of its files", jobs.Script("mkdir -p -m 700 %s", folder)); err != nil {
				return err
			}
		}
		var over jobs.Entry
		if over, err = host.Inspect(ctx, s.goal.Record, jobs.Want{}); err == nil {
			err = host.WriteFile(ctx, s.goal.Record, jobs.Write{
				Over: over, Content: bytes.NewReader(encoded), Size: int64(len(encoded)), Mode: new(jobs.PrivateMode),
			})
		}
		if !schemas.HasCode(err, schemas.CodeHost) {
			break
		}
	}
	s.recordFile = jobs.Entry{Type: schemas.Regular, SHA256: schemas.Digest(encoded)}
	return err
}

func (s *Survey) removeRecord(ctx context.Context, host jobs.Host) error {
	// A job that was killed in its last write has left the record's lock, which nothing would meet again.
	if _, err := host.Reserve(ctx, s.goal.Record); err == nil {
		host.Release(s.goal.Record)
	}
	return jobs.MustChange(ctx, host, "delete the record of its files",
		jobs.Script("rm -f %s && { rmdir %s 2>/dev/null || :; }", s.goal.Record, path.Dir(s.goal.Record)))
}
