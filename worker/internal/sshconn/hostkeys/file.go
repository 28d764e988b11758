package hostkeys

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas/sshsyntax"
	"terraform.local/tfsystem/worker/internal/sshconn/sshconfig"
)

// learntComment ends the lines that accept-new adds. Nobody checked those keys, so they must not
// overrule the key that Terraform's state remembers.
const learntComment = "accepted-by-tfsystem"

// lockTimeout bounds the wait for another process. Appending without the lock is still atomic.
const lockTimeout = time.Second

// entry is one line of a known_hosts file.
type entry struct {
	key       ssh.PublicKey
	authority bool
	learnt    bool
	// pooled marks the key of a Register, which is in no file.
	pooled bool
	// printed marks a line from KnownHostsCommand.
	printed bool
	path    string
	line    int
}

type patternEntry struct {
	entry
	patterns []string
}

type hashedEntry struct {
	entry
	mac hash.Hash
	sum []byte
}

// file is a known_hosts file, indexed by name and kept in step with the disk.
type file struct {
	path string

	mu   sync.Mutex
	info os.FileInfo
	index
	// unsaved holds the keys that could not be appended. They count for as long as the process lives.
	unsaved map[string][]entry
}

type index struct {
	content  []byte
	lines    int
	byName   map[string][]entry
	patterns []patternEntry
	hashed   []hashedEntry
	revoked  []ssh.PublicKey
}

// lookup returns the entries for a name, and every revoked key.
func (f *file) lookup(name string) ([]entry, []ssh.PublicKey, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.refresh()
	return f.entries(name), f.revoked, err
}

func (f *file) entries(name string) []entry {
	found := slices.Concat(f.byName[name], f.unsaved[name])
	for _, e := range f.patterns {
		if sshsyntax.Matches(e.patterns, name) {
			found = append(found, e.entry)
		}
	}
	text, sum := []byte(name), make([]byte, 0, sha1.Size)
	for i := range f.hashed {
		e := &f.hashed[i]
		e.mac.Reset()
		e.mac.Write(text)
		if bytes.Equal(e.mac.Sum(sum), e.sum) {
			found = append(found, e.entry)
		}
	}
	return found
}

func (f *file) refresh() error {
	info, _ := os.Stat(f.path) // a file that cannot be found vouches for nothing
	if info == nil {
		f.info, f.index = nil, index{}
		return nil
	}
	if f.info != nil && sshconfig.Unchanged(f.info, info) {
		return nil
	}
	content, err := os.ReadFile(f.path)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		return fmt.Errorf("%s is saved as UTF-16, not UTF-8", f.path) // or else every host would pass as new
	}
	added, grown := bytes.CutPrefix(content, f.content)
	if !grown || !bytes.HasSuffix(f.content, []byte("\n")) {
		f.index, added = index{byName: map[string][]entry{}}, content
	}
	for _, line := range sshconfig.Lines(added) {
		f.add(line)
	}
	f.info, f.content = info, content
	return nil
}

// add indexes the next line. Like ssh, it passes over one that is malformed.
func (f *file) add(line string) {
	f.lines++
	fields := strings.Fields(line)
	keyEnd := 3
	if len(fields) > 0 && fields[0][0] == '@' {
		keyEnd++
	}
	if len(fields) < keyEnd {
		return
	}
	// ParseKnownHosts would refuse a comment of several words.
	marker, names, key, _, _, err := ssh.ParseKnownHosts([]byte(strings.Join(fields[:keyEnd], " ")))
	if err != nil {
		return
	}
	marker = strings.ToLower(marker)
	e := entry{key: key, authority: marker == "cert-authority", path: f.path, line: f.lines}
	e.learnt = fields[len(fields)-1] == learntComment
	switch {
	case marker == "revoked":
		f.revoked = append(f.revoked, plain(key))
	case marker != "" && !e.authority:
	case strings.HasPrefix(names[0], "|1|"):
		f.addHashed(e, names[0][len("|1|"):])
	default:
		f.addNamed(e, names)
	}
}

func (f *file) addHashed(e entry, name string) {
	saltText, sumText, _ := strings.Cut(name, "|")
	salt, saltErr := base64.StdEncoding.DecodeString(saltText)
	sum, sumErr := base64.StdEncoding.DecodeString(sumText)
	if saltErr == nil && sumErr == nil {
		f.hashed = append(f.hashed, hashedEntry{e, hmac.New(sha1.New, salt), sum})
	}
}

func (f *file) addNamed(e entry, names []string) {
	for i, name := range names {
		names[i] = strings.ToLower(name)
	}
	if slices.ContainsFunc(names, sshsyntax.IsPattern) {
		f.patterns = append(f.patterns, patternEntry{e, names})
		return
	}
	for _, name := range names {
		name = knownhosts.Normalize(name)
		f.byName[name] = append(f.byName[name], e)
	}
}

// learn appends a key, unless the name has gained keys since it was looked up: those it returns.
func (f *file) learn(name string, key ssh.PublicKey) []entry {
	f.mu.Lock()
	defer f.mu.Unlock()

	// Whatever fails on the way to the write makes that fail too, or does not matter to it.
	_ = os.MkdirAll(filepath.Dir(f.path), 0o700)
	lock := flock.New(f.path)
	defer lock.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	_, _ = lock.TryLockContext(ctx, time.Millisecond)
	_ = f.refresh()

	if rivals := slices.DeleteFunc(f.entries(name), func(e entry) bool { return e.authority }); len(rivals) > 0 {
		return rivals
	}
	if f.append(knownhosts.Line([]string{name}, key)+" "+learntComment+"\n") != nil {
		f.unsaved[name] = []entry{{key: key, learnt: true, path: f.path}}
	}
	return nil
}

func (f *file) append(line string) error {
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	whole := bytes.HasSuffix(f.content, []byte("\n"))
	if !whole && len(f.content) > 0 {
		line = "\n" + line
	}
	if _, err := out.WriteString(line); err != nil {
		return err
	}
	// If nobody else wrote, the file need not be read again.
	if info, err := out.Stat(); err == nil && whole && info.Size() == int64(len(f.content)+len(line)) {
		f.info, f.content = info, append(f.content, line...)
		f.add(line)
	}
	return nil
}
