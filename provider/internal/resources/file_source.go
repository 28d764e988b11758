package resources

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/path"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// A source up to this size travels in the spec, which spares each host a look beforehand.
const inlineSource = 256 << 10

var errSourceChanged = errors.New("source has changed since the plan; plan again")

// localPath is a path on the machine that runs Terraform, as it is written.
type localPath string

func (p localPath) Check() error {
	if p == "" {
		return errors.New("must not be empty")
	}
	return schemas.CheckText(p)
}

// localFile is one version of a file on the machine that runs Terraform.
type localFile struct {
	path           string
	size, modified int64
}

func findSource(written localPath) (localFile, error) {
	absolute, err := settings.LocalPath(string(written))
	if err != nil {
		return localFile{}, err
	}
	info, err := os.Stat(absolute)
	switch {
	case err != nil:
		return localFile{}, err
	case !info.Mode().IsRegular():
		return localFile{}, fmt.Errorf("%s is not a regular file", written)
	case info.Size() > schemas.MaxSource:
		return localFile{}, fmt.Errorf("%s is %d bytes long; the limit is 16 GiB", written, info.Size())
	}
	return localFile{absolute, info.Size(), info.ModTime().UnixNano()}, nil
}

// digests spares the instances that share a source from each reading it.
var digests sync.Map

func (l localFile) digest() (string, error) {
	compute, _ := digests.LoadOrStore(l, sync.OnceValues(func() (string, error) { return schemas.DigestFile(l.path) }))
	return compute.(func() (string, error))()
}

func digestFile(written localPath) (string, error) {
	source, err := findSource(written)
	if err != nil {
		return "", err
	}
	return source.digest()
}

// planSource returns the planned digest of a source, which is empty if only the apply can tell.
func planSource(plan *lifecycle.Planning, source localPath, digestOf func(localPath) (string, error)) string {
	at := path.Root("source")
	digest, err := digestOf(source)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		plan.Diagnostics.AddAttributeWarning(at, "The source does not exist yet",
			fmt.Sprintf("The apply will fail unless one of its other resources creates %q first.", source))
		return ""
	case err != nil:
		plan.Refuse("source", err)
		return ""
	case plan.DataDir != "" && replanned(plannedMark(plan.DataDir, source), digest, plan.Prior.Text("sha256") == digest):
		plan.Diagnostics.AddAttributeWarning(at, "The source has changed since it was last planned",
			"A new plan takes the new content. An apply of the earlier plan is refused before it touches a host, "+
				`with what Terraform calls an "inconsistent final plan"; plan again.`)
	}
	return digest
}

// confirmSource settles a planned digest, now that the apply has read the source.
func confirmSource(dataDir string, source localPath, planned *string, digest string) error {
	if *planned != "" && *planned != digest {
		return errSourceChanged
	}
	*planned = digest
	_ = os.Remove(plannedMark(dataDir, source))
	return nil
}

func plannedMark(dataDir string, source localPath) string {
	absolute, _ := settings.LocalPath(string(source)) // The source has been found.
	return filepath.Join(dataDir, broker.ScratchDir, "planned-"+schemas.Digest([]byte(absolute))[:32])
}

// replanned marks a source as planned, and reports whether a plan of other content was never applied.
// It serves only to explain Terraform's refusal of a stale plan, so it does without the mark if it must.
func replanned(mark, digest string, applied bool) bool {
	content := digest[:8] // Too short to give the content away.
	earlier, err := os.ReadFile(mark)
	switch {
	case applied:
		_ = os.Remove(mark)
	case string(earlier) != content && os.MkdirAll(filepath.Dir(mark), 0o700) == nil:
		_ = os.WriteFile(filepath.Join(filepath.Dir(mark), ".gitignore"), []byte("*\n"), 0o600)
		_ = os.WriteFile(mark, []byte(content), 0o600)
	}
	return err == nil && len(earlier) > 0 && string(earlier) != content
}

// loadedSource is a small source itself, or the size of a large one.
type loadedSource struct {
	content []byte
	size    int64
	maxMode *schemas.Mode
}

// maxModeOf keeps a copy from being more open than its source. It is nil if everyone may read that.
func maxModeOf(source string) (*schemas.Mode, error) {
	info, err := os.Stat(source)
	if err != nil || info.Mode()&0o044 == 0o044 {
		return nil, err
	}
	return new(0o600 | schemas.Mode(info.Mode()&0o066)), nil
}

func (f *file) LoadSource(dataDir string) (lifecycle.Opener, error) {
	if f.Source == "" || f.IsAbsent() {
		return nil, f.loadTemplateMode()
	}
	source, err := findSource(f.Source)
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	if f.loaded.maxMode, err = maxModeOf(source.path); err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	var digest string
	var open lifecycle.Opener
	if source.size <= inlineSource {
		f.loaded.content, err = os.ReadFile(source.path)
		digest = schemas.Digest(f.loaded.content)
	} else { // The worker checks the digest again as the bytes go by.
		digest, err = source.digest()
		f.loaded.size, open = source.size, func() (io.ReadCloser, error) { return os.Open(source.path) }
	}
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	return open, confirmSource(dataDir, f.Source, &f.SHA256, digest)
}

func (*file) NeedsUpload(drift []schemas.Drift, _ json.RawMessage) bool {
	return slices.Contains(drift, schemas.DriftMissing) || slices.Contains(drift, schemas.DriftContent)
}

func (f *file) Inline() (private bool) {
	private = f.Spec.Mode.Apply(0o644, false)&0o004 == 0
	source, err := findSource(f.Source)
	if f.Source == "" || err != nil || source.size > schemas.MaxInlineContent {
		return private
	}
	maxMode, _ := maxModeOf(source.path) // It could not be read either.
	if content, err := os.ReadFile(source.path); err == nil && declare.IsText(content) && (f.SHA256 == "" || schemas.Digest(content) == f.SHA256) {
		f.Source, f.Spec.Content = "", new(field.Content(content))
	}
	return private || maxMode != nil
}
