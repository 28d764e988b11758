package keys

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"terraform.local/tfsystem/broker/internal/durable"
)

// Announce tells the commands that change the set where one of its brokers listens, until the result is closed or the
// process ends. The note counts only while it is locked, so neither a crash nor a copy of the set leaves a wrong one.
func (s Set) Announce(node, url string) (io.Closer, error) {
	path := filepath.Join(string(s), runningDir, node)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(path, []byte(url), 0o600); err != nil {
		return nil, err
	}
	note := announcement{flock.New(path)}
	return note, note.lock.Lock()
}

type announcement struct{ lock *flock.Flock }

func (a announcement) Close() error {
	err := errors.Join(os.Remove(a.lock.Path()), a.lock.Close())
	_ = os.Remove(filepath.Dir(a.lock.Path())) // Another node may still use it.
	return err
}

// Brokers returns the URLs of those that run on the set's own folder, or else the remembered ones, or nothing.
func (s Set) Brokers() string {
	var running []string
	notes, _ := os.ReadDir(filepath.Join(string(s), runningDir)) // It is missing while none runs.
	for _, note := range notes {
		lock := flock.New(filepath.Join(string(s), runningDir, note.Name()), flock.SetFlag(os.O_RDONLY))
		if abandoned, err := lock.TryRLock(); !abandoned && err == nil {
			running = append(running, readURLs(lock.Path())...)
		}
		_ = lock.Close()
	}
	if len(running) == 0 {
		running = readURLs(Folder(s).file(serversFile))
	}
	return strings.Join(running, ",")
}

func readURLs(path string) []string {
	content, _ := os.ReadFile(path) // The caller tells the user when it knows of no broker.
	return strings.Fields(strings.ReplaceAll(withoutBOM(content), ",", " "))
}

// Remember keeps the URLs of the brokers, so that a later revocation cannot miss them for want of a flag.
func (s Set) Remember(urls string) error {
	return durable.Write(Folder(s).file(serversFile), []byte(urls+"\n"))
}
