package resources

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
)

// maxSignature is the largest that pacman reads.
const maxSignature = 16 << 10

// fileID changes when the resource gets another package file. It is empty if there is none.
func (p *pkg) fileID() string { return cmp.Or(p.Follows(), p.SHA256) }

func (p *pkg) Follows() string { return followed(p.Spec.RemoteSource) }

func (p *pkg) planFile(plan *lifecycle.Planning) {
	if p.IsNull("source") {
		return
	}
	p.SetUnknown("sha256")
	if p.IsKnown("source") {
		p.SHA256 = planSource(plan, p.Source, digestFile)
	}
}

func (p *pkg) LoadSource(dataDir string) (lifecycle.Opener, error) {
	if p.Source == "" {
		return nil, nil
	}
	source, err := findSource(p.Source)
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	digest, err := source.digest()
	if err == nil {
		p.signature, err = readSignature(p.Source + ".sig")
	}
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	return func() (io.ReadCloser, error) { return os.Open(source.path) }, confirmSource(dataDir, p.Source, &p.SHA256, digest)
}

// readSignature is nil for a file that does not exist.
func readSignature(written localPath) ([]byte, error) {
	signature, err := findSource(written)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case signature.size > maxSignature:
		return nil, fmt.Errorf("%s is too large for a signature; the limit is 16 KiB", written)
	}
	return os.ReadFile(signature.path)
}

func (*pkg) NeedsUpload(drift []schemas.Drift, _ json.RawMessage) bool { return len(drift) > 0 }
