package file

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
)

//go:embed keyfile.sh
var keyFileScript string

// inode is what keyfile.sh's look prints of one name.
type inode struct {
	path, line            string
	mode                  uint32
	uid, gid, links, size int64
}

func (i *inode) is(sort schemas.FileType) bool { return jobs.TypeOfMode(i.mode) == sort }

// keyFile is the way to a file of a user's keys. Unless it is the job's own, its user is not
// trusted: Host's Inspect and WriteFile follow links, and so would do as root whatever that user points them at.
type keyFile struct {
	*keyHolder
	path   string
	inHome bool
	// names lead from the home, or else from /, to the file.
	names []string

	// way has the start and then each of names, as far as they exist.
	way     []*inode
	content []byte

	// target and stage are set with the lock.
	target, stage string
}

func (h *keyHolder) fileAt(file string) *keyFile {
	home := strings.TrimSuffix(path.Clean(h.Home), "/")
	rest, inHome := strings.CutPrefix(file, home+"/")
	if !inHome || home == "" && !strings.HasPrefix(rest, ".ssh/") { // Some services have / for a home.
		rest, inHome = file[1:], false
	}
	return &keyFile{keyHolder: h, path: file, inHome: inHome, names: strings.Split(rest, "/")}
}

// at is the start for 0, and then each of names. It is nil for one that is missing.
func (f *keyFile) at(step int) *inode {
	if step >= len(f.way) {
		return nil
	}
	return f.way[step]
}

func (f *keyFile) file() *inode { return f.at(len(f.names)) }

// dirs are those on the way that exist.
func (f *keyFile) dirs() []*inode { return f.way[:min(len(f.way), len(f.names))] }

// nameOf is for messages.
func (f *keyFile) nameOf(step int) string {
	switch {
	case !f.inHome:
		return "/" + path.Join(f.names[:step]...)
	case step == 0:
		return "the home directory"
	}
	return "~/" + path.Join(f.names[:step]...)
}

// lookCall is the last line of a script whose output is for see.
func (f *keyFile) lookCall() string {
	start := "/"
	if f.inHome {
		start = f.Home
	}
	return shellwords.Join(append([]string{"look", strconv.Itoa(schemas.MaxEditedFile), start}, f.names...)...)
}

func (f *keyFile) look(ctx context.Context) error {
	printed, err := f.query(ctx, f.lookCall())
	if err != nil {
		return err
	}
	return f.see(printed)
}

func (f *keyFile) see(printed []byte) error {
	var words []string
	words, f.content = cutWords(printed)
	f.way = nil
	for ; len(words) > 1; words = words[2:] {
		i := &inode{path: words[0], line: words[1]}
		if _, err := fmt.Sscanf(i.line, "%x %d %d %d %d", &i.mode, &i.uid, &i.gid, &i.links, &i.size); err != nil {
			return schemas.Failf(schemas.CodeUnsupported, "cannot understand what the host's stat prints").WithDetail(i.line)
		}
		f.way = append(f.way, i)
	}
	return nil
}

// cutWords takes words that end in a NUL, up to an empty one.
func cutWords(printed []byte) (words []string, rest []byte) {
	for rest = printed; ; {
		var word []byte
		if word, rest, _ = bytes.Cut(rest, []byte{0}); len(word) == 0 {
			return words, rest
		}
		words = append(words, string(word))
	}
}

// obstacle says why the file must be left alone.
func (f *keyFile) obstacle() string {
	if home := f.at(0); f.inHome && home != nil {
		switch first := f.at(1); {
		case home.uid == f.UID:
		case home.uid != 0:
			return "the home directory belongs to another user"
		case home.path != path.Clean(f.Home):
			return "the path of the home directory leads through a link to a directory of root's"
		case first != nil && first.is(schemas.Directory) && first.uid != f.UID && !f.accepts(first, searchable):
			return "neither the home directory nor " + f.nameOf(1) + " belongs to the user"
		}
	}
	for step, found := range f.way {
		switch name := f.nameOf(step); {
		case found.is(schemas.Symlink):
			return name + " is a symbolic link, which is not followed for another user"
		case step < len(f.names) && !found.is(schemas.Directory):
			return name + " is not a directory"
		case step < len(f.names):
		case !found.is(schemas.Regular):
			return name + " is not a regular file"
		case found.links > 1 && found.uid != f.UID:
			return name + " is a hard link to another user's file"
		case found.size > schemas.MaxEditedFile:
			return name + " is past the limit of 64 MiB"
		}
	}
	return ""
}

func errObstacle(obstacle string) error {
	if obstacle == "" {
		return nil
	}
	return schemas.Failf(schemas.CodeHost, "%s; nothing was changed, so correct that on the host", obstacle)
}

// sshDir is ~/.ssh, if that exists and is on the way.
func (f *keyFile) sshDir() *inode {
	if !f.inHome || len(f.names) < 2 || f.names[0] != ".ssh" {
		return nil
	}
	return f.at(1)
}

// isInsecure reports whether sshd would refuse what a change repairs.
func (f *keyFile) isInsecure() bool {
	return !f.accepts(f.sshDir(), searchable) || !f.accepts(f.file(), readable)
}

// refusal says why sshd would pass over the file for a directory that is not ours to change.
func (f *keyFile) refusal() string {
	for step, dir := range f.dirs() {
		switch name := f.nameOf(step); {
		case dir == f.sshDir():
		case f.rules.StrictModes && dir.uid != f.UID && dir.uid != 0:
			return "sshd ignores the keys, since " + name + " belongs to another user; give it to root"
		case f.rules.StrictModes && f.isOpenToOthers(dir):
			return "sshd ignores the keys, since others can write in " + name + "; take that right away with chmod go-w"
		case !f.may(dir, searchable):
			return "sshd cannot read the keys, since the user may not enter " + name + "; allow that with chmod"
		}
	}
	return ""
}

// isPersonal reports whether what is new on the way is to be the user's, and not root's.
func (f *keyFile) isPersonal() bool {
	dirs := f.dirs()
	return f.inHome || f.UID != 0 && (f.own || dirs[len(dirs)-1].uid == f.UID)
}

// missingFrom is the topmost directory that is to be made outside the home.
func (f *keyFile) missingFrom() string {
	if f.inHome || len(f.way) >= len(f.names) {
		return ""
	}
	return f.nameOf(len(f.way))
}

// prepare leaves the file's directory in place, and a ~/.ssh that sshd accepts.
func (f *keyFile) prepare(ctx context.Context) error {
	if f.way == nil {
		return schemas.Failf(schemas.CodeNotFound, "the user's home directory, %q, does not exist; create it first, as create_home does", f.Home)
	}
	mode, owner := "00755", ""
	if f.isPersonal() {
		mode = "00700"
	}
	if f.isPersonal() && !f.own {
		owner = jobs.Owner(&f.UID, &f.GID)
	}
	var steps []string
	from := func(dir *inode, names ...string) {
		steps = append(steps, shellwords.Join(append([]string{"prepare", dir.path, mode, owner}, names...)...))
	}
	if ssh := f.sshDir(); ssh != nil && !f.keptByRoot(ssh, searchable) && (ssh.uid != f.UID || ssh.mode&0o777 != 0o700) {
		from(f.way[0], ".ssh")
	}
	if last := len(f.way) - 1; len(f.way) < len(f.names) {
		from(f.way[last], f.names[last:len(f.names)-1]...)
	}
	if steps == nil {
		return nil
	}
	if err := jobs.MustChange(ctx, f.host, "set up "+f.nameOf(len(f.names)-1), f.script(strings.Join(steps, " && "))); err != nil || len(f.way) >= len(f.names) {
		return err
	}
	return f.look(ctx)
}

// lock takes the lock that every other kind takes for the file, and looks again.
func (f *keyFile) lock(ctx context.Context) (err error) {
	dir := f.at(len(f.names) - 1)
	if dir == nil || f.obstacle() != "" {
		return jobs.ErrChanged
	}
	f.target = path.Join(dir.path, path.Base(f.path))
	if f.own {
		entry, err := f.host.Inspect(ctx, f.target, jobs.Want{})
		if err != nil {
			return err
		}
		f.target = entry.Path
	}
	if f.stage, err = f.host.Reserve(ctx, f.target); err == nil {
		err = f.look(ctx)
	}
	return cmp.Or(err, errObstacle(f.obstacle()))
}

// inStage calls a function of keyfile.sh that works from the stage.
func (f *keyFile) inStage(function string, more ...string) string {
	return f.script(shellwords.Join(append([]string{function, f.stage, path.Base(f.path), cmp.Or(f.file(), &inode{}).line}, more...)...))
}

func (f *keyFile) remove(ctx context.Context) error {
	if f.own {
		return jobs.Remove(ctx, f.host, "it", f.target)
	}
	return jobs.MustChange(ctx, f.host, "delete the file", f.inStage("remove"))
}

// write replaces the file. With secure it is then one that sshd accepts, and otherwise keeps its owner and mode.
func (f *keyFile) write(ctx context.Context, content []byte, secure bool) error {
	mode, uid, gid := schemas.Mode(0o644), int64(0), int64(0)
	switch old := f.file(); {
	case old != nil && (!secure || f.keptByRoot(old, readable) || !f.isPersonal() && f.accepts(old, readable)):
		mode, uid, gid = schemas.Mode(old.mode&0o777), old.uid, old.gid
	case f.isPersonal():
		mode, uid, gid = 0o600, f.UID, f.GID
	}
	if !f.own {
		// No shell word can hold a NUL.
		printing := lists.Map(strings.Split(string(content), "\x00"), func(part string) string { return jobs.Script("printf %%s %s", part) })
		return jobs.MustChange(ctx, f.host, "write the keys", "content() { "+strings.Join(printing, `; printf '\000'; `)+"; }\n"+
			f.inStage("replace", jobs.Owner(&uid, &gid), mode.String()))
	}
	old, err := f.host.Inspect(ctx, f.target, jobs.Want{Digest: true})
	if err != nil {
		return err
	}
	if old.Type != schemas.Missing && old.SHA256 != schemas.Digest(f.content) {
		return jobs.ErrChanged
	}
	write := jobs.Write{Over: old, Content: bytes.NewReader(content), Size: int64(len(content)), Mode: &mode}
	if old.Type != schemas.Missing && old.UID != f.UID && (secure || f.UID != 0) {
		write.UID, write.GID = &f.UID, &f.GID
	}
	return f.host.WriteFile(ctx, f.target, write)
}
