package takeover

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// fetch copies a file's content to FILES/HOST/PATH, and makes that its source. It overwrites nothing.
func (w *writer) fetch(ctx context.Context, r *reading) error {
	remote := textOf(r.attributes, "path")
	local := filepath.Join(w.Files, path.Join("/", r.Host), path.Clean(remote))
	switch digest, err := schemas.DigestFile(local); {
	case errors.Is(err, fs.ErrNotExist):
		if err := w.download(ctx, r, remote, local); err != nil {
			return err
		}
		w.note("%s: its content is now in %s", r, local)
	case err != nil:
		return err
	case digest != r.digest:
		return fmt.Errorf("%s exists with other content; move it away, or pass --files", local)
	}
	r.Thing = r.withSource(local)
	r.attributes["source"] = r.Settings["source"]
	return nil
}

// download leaves the copy to its owner alone, since the original may be a secret.
func (w *writer) download(ctx context.Context, r *reading, remote, local string) error {
	if err := os.MkdirAll(filepath.Dir(local), 0o750); err != nil {
		return err
	}
	staged, err := os.CreateTemp(filepath.Dir(local), ".tfsystem-*")
	if err != nil {
		return err
	}
	defer os.Remove(staged.Name())
	sum := sha256.New()
	if err := errors.Join(w.copyParts(ctx, r.Thing, remote, io.MultiWriter(staged, sum)), staged.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != r.digest {
		return errors.New("it changed while it was read; try again")
	}
	return os.Rename(staged.Name(), local)
}

func (w *writer) copyParts(ctx context.Context, t Thing, remote string, to io.Writer) error {
	for index := int64(0); ; index++ {
		var part kinds.FilePartState
		if err := w.provider.Observe(ctx, w.recipient(t), broker.Request{Spec: kinds.FilePart{Path: field.FilePath(remote), Index: index}}, &part); err != nil {
			return err
		}
		if _, err := to.Write(part.Content); err != nil || len(part.Content) < kinds.PartSize {
			return err
		}
	}
}

func (w *writer) recipient(t Thing) broker.Recipient {
	recipient := w.provider.Recipient(t.Host)
	if sudo, set := t.Settings["sudo"]; set {
		recipient.Target.Sudo = sudo.True()
	}
	return recipient
}
