// Package backup saves what a shared queue must not lose, its history, its list of logins and its pools' host keys, and puts that back.
//
// It holds no job, since one that is put back could run twice, and no private key. A snapshot of NATS's own would tie it to a
// version of the server and a number of nodes, and could be restored only in place of a stream, with the loss of what is newer.
package backup

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"terraform.local/tfsystem/broker/keys"
)

// A backup is a zip archive of these files. It is a stored format.
const (
	version = 1

	// summaryFile holds a Summary.
	summaryFile = "tfsystem-backup.json"
	// historyFile is an export of the history.
	historyFile = "history.jsonl"
	// hostKeysFile holds a list of hostKey.
	hostKeysFile = "host-keys.json"
	// rosterFile holds a keys.Roster.
	rosterFile = "logins.json"
)

// Summary describes a backup.
type Summary struct {
	Version int `json:"version"`
	// Taken is when it was finished.
	Taken    time.Time `json:"taken"`
	Events   int       `json:"events"`
	HostKeys int       `json:"host_keys"`
	Logins   int       `json:"logins"`
}

// File is an open backup that is known to be whole.
type File struct {
	Summary
	hostKeys []hostKey
	roster   keys.Roster
	archive  *zip.Reader
	closer   io.Closer
}

// Open reads all of a backup, and refuses it if any part is damaged or missing. The caller must Close it.
func Open(path string) (*File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	file := &File{closer: source}
	info, err := source.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is not a file; a backup is read twice, so save it to one first")
	default:
		err = file.load(source, info.Size())
	}
	if err != nil {
		source.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Close closes the file.
func (f *File) Close() { f.closer.Close() }

func (f *File) load(source io.ReaderAt, size int64) (err error) {
	if f.archive, err = zip.NewReader(source, size); err != nil {
		return errors.New("it is cut short, or is not from tfsystem queue backup; use another backup")
	}
	if err := f.decode(summaryFile, &f.Summary); err != nil {
		return err
	}
	if f.Version != version {
		return fmt.Errorf("it is a backup of version %d, and this release knows %d; upgrade tfsystem", f.Version, version)
	}
	if err := f.decode(hostKeysFile, &f.hostKeys); err != nil {
		return err
	}
	for _, key := range f.hostKeys {
		if _, _, valid := key.names(); !valid {
			return damaged(hostKeysFile, fmt.Errorf("%.80q is not the subject of a host key", key.Subject))
		}
	}
	var roster json.RawMessage
	if err := f.decode(rosterFile, &roster); err != nil {
		return err
	}
	if f.roster, err = keys.ParseRoster(roster); err != nil {
		return damaged(rosterFile, err)
	}
	err = f.read(historyFile, func(content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	})
	return damaged(historyFile, err)
}

// read passes on one file of the archive, whose checksum is checked as its end is read.
func (f *File) read(name string, use func(io.Reader) error) error {
	content, err := f.archive.Open(name)
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}

func (f *File) decode(name string, into any) error {
	return damaged(name, f.read(name, func(content io.Reader) error {
		data, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, into)
	}))
}

func damaged(name string, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("it is damaged, or is not from tfsystem queue backup (%s: %w); use another backup", name, cause)
}
