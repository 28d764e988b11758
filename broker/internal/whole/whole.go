// Package whole writes private files so that none is ever found in part, even if the power fails.
package whole

import (
	"errors"
	"os"
)

// DraftSuffix marks a file that is not yet whole.
const DraftSuffix = ".new"

// Write puts content at path.
func Write(path string, content []byte) error {
	draft, err := os.OpenFile(path+DraftSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
