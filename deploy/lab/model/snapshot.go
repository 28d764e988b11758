package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"terraform.local/tfsystem/schemas"
)

// An entry is a file, directory or link. A directory has no time, as every lock inside it would change that.
type entry struct {
	mode     fs.FileMode
	uid, gid uint32
	inode    uint64
	modified int64
	content  string
}

func (e entry) String() string {
	return fmt.Sprintf("%v %d:%d inode %d time %d %.300q", e.mode, e.uid, e.gid, e.inode, e.modified, e.content)
}

// A snapshot has entries by their path on the host.
type snapshot map[string]entry

func (s snapshot) has(name string) bool {
	_, found := s[name]
	return found
}

func (s snapshot) paths() []string { return slices.Sorted(maps.Keys(s)) }

func (s snapshot) beneath(dir string) []string {
	return slices.DeleteFunc(s.paths(), func(name string) bool { return name == dir || !within(name, dir) })
}

// emptyLocks lists the locks that hold no file, and the record's folder if it has nothing but such locks.
func (s snapshot) emptyLocks() (locks []string) {
	holdsFile := func(dir string) bool {
		return slices.ContainsFunc(s.beneath(dir), func(name string) bool { return !s[name].mode.IsDir() })
	}
	for _, name := range s.paths() {
		if (strings.HasSuffix(name, schemas.LockSuffix) || name == recordDir) && !holdsFile(name) {
			locks = append(append(locks, name), s.beneath(name)...)
		}
	}
	return locks
}

func (s snapshot) lines(name string) []string {
	return strings.FieldsFunc(s[name].content, func(r rune) bool { return r == '\n' })
}

func (s snapshot) String() string {
	var text strings.Builder
	for _, name := range s.paths() {
		fmt.Fprintln(&text, name, s[name])
	}
	return text.String()
}

// stepPaths has all that the modules can change.
var stepPaths = []string{siteDir, traceDir, packageDir, runningDir, wantsDir, recordDir, "/home", "/etc/passwd", "/etc/group", "/etc/shadow"}

// volatilePaths differ after any login, apt run or change of an account.
var volatilePaths = []string{
	"/proc", "/sys", "/dev", "/run", "/var/log", "/var/cache", "/var/lib/apt", "/var/lib/dpkg", "/var/lib/systemd",
	"/etc/.pwd.lock", "/etc/passwd-", "/etc/group-", "/etc/shadow-", "/etc/gshadow-", "/etc/subuid-", "/etc/subgid-",
}

func (h *host) read() (snapshot, error) {
	s := snapshot{}
	for _, top := range stepPaths {
		if err := s.add(h.Root, top); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (h *host) readDisk() (snapshot, error) {
	s := snapshot{}
	return s, s.add(h.Root, "/")
}

// add walks top without following links, which would lead to the real machine.
func (s snapshot) add(root, top string) error {
	return filepath.WalkDir(root+top, func(outside string, found fs.DirEntry, err error) error {
		name := strings.TrimPrefix(outside, root)
		switch {
		case err == nil && slices.Contains(volatilePaths, name) && found.IsDir():
			return fs.SkipDir
		case err == nil && !slices.Contains(volatilePaths, name):
			err = s.addEntry(outside, name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func (s snapshot) addEntry(outside, name string) error {
	info, err := os.Lstat(outside)
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	e := entry{mode: info.Mode(), uid: stat.Uid, gid: stat.Gid, inode: stat.Ino}
	if !info.IsDir() {
		e.modified = info.ModTime().UnixNano()
	}
	switch {
	case !info.Mode().IsRegular():
	case within(name, "/usr") && !within(name, packageDir): // too much to read
		e.content = fmt.Sprint(info.Size(), " bytes of ", info.ModTime())
	default:
		content, err := os.ReadFile(outside)
		if err != nil {
			return err
		}
		e.content = string(content)
	}
	s[name] = e
	return nil
}
