package kinds

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// A source up to this size travels in the spec, which spares each host a look beforehand.
const inlineSource = 256 << 10

var errSourceChanged = errors.New("source has changed since the plan; plan again")

// localFile is one version of a file on the machine that runs Terraform.
type localFile struct {
	path           string
	size, modified int64
}

func findSource(written string) (localFile, error) {
	absolute, err := settings.LocalPath(written)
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
	compute, _ := digests.LoadOrStore(l, sync.OnceValues(func() (string, error) {
		content, err := os.Open(l.path)
		if err != nil {
			return "", err
		}
		defer content.Close()
		hash := sha256.New()
		_, err = io.Copy(hash, content)
		return hex.EncodeToString(hash.Sum(nil)), err
	}))
	return compute.(func() (string, error))()
}

func (f *file) planSource(plan *lifecycle.Planning, prior *file) {
	at := path.Root("source")
	source, err := findSource(f.Source.ValueString())
	if errors.Is(err, fs.ErrNotExist) {
		f.SHA256 = types.StringUnknown()
		plan.Diagnostics.AddAttributeWarning(at, "The source does not exist yet",
			fmt.Sprintf("The apply will fail unless one of its other resources creates %s first.", f.Source))
		return
	}
	var digest string
	if err == nil {
		digest, err = source.digest()
	}
	if err != nil {
		plan.Diagnostics.Append(check.Invalid(at, err))
		return
	}
	f.SHA256 = types.StringValue(digest)
	applied := prior != nil && prior.SHA256.Equal(f.SHA256)
	if plan.DataDir != "" && source.replanned(plan.DataDir, digest, applied) {
		plan.Diagnostics.AddAttributeWarning(at, "The source has changed since it was last planned",
			"A new plan takes the new content. An apply of the earlier plan is refused before it touches a host, "+
				`with what Terraform calls an "inconsistent final plan"; plan again.`)
	}
}

func (l localFile) plannedMark(dataDir string) string {
	return filepath.Join(dataDir, broker.ScratchDir, "planned-"+schemas.Digest([]byte(l.path))[:32])
}

// replanned marks the source as planned, and reports whether a plan of other content was never applied.
// It serves only to explain Terraform's refusal of a stale plan, so it does without the mark if it must.
func (l localFile) replanned(dataDir, digest string, applied bool) bool {
	mark, content := l.plannedMark(dataDir), digest[:8] // Too short to give the content away.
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
}

func (l loadedSource) addTo(spec *schemas.File) {
	if spec.Size = l.size; l.content != nil {
		spec.ContentBase64, spec.SHA256 = l.content, ""
	}
}

func (f *file) Load(dataDir string) (func() (io.ReadCloser, error), error) {
	if f.Source.IsNull() || ensureOf(f.Ensure) == schemas.Absent {
		return nil, nil
	}
	source, err := findSource(f.Source.ValueString())
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	var digest string
	var open func() (io.ReadCloser, error)
	if source.size <= inlineSource {
		f.loaded.content, err = os.ReadFile(source.path)
		digest = schemas.Digest(f.loaded.content)
	} else { // The worker checks the digest again as the bytes go by.
		digest, err = source.digest()
		f.loaded.size, open = source.size, func() (io.ReadCloser, error) { return os.Open(source.path) }
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("source: %w", err)
	case isKnown(f.SHA256) && f.SHA256.ValueString() != digest:
		return nil, errSourceChanged
	}
	f.SHA256 = types.StringValue(digest)
	_ = os.Remove(source.plannedMark(dataDir))
	return open, nil
}

func (*file) NeedsUpload(drift []string) bool {
	return slices.Contains(drift, "missing") || slices.Contains(drift, "content")
}
