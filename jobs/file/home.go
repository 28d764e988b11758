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
)

//go:embed home.sh
var homeScript string

// Bits of a mode.
const readable, searchable, writableByOthers = 0o4, 0o1, 0o022

// inode is one line of home.sh's describe.
type inode struct {
	line                  string
	mode                  uint32
	uid, gid, links, size int64
}

func (i *inode) is(sort schemas.FileType) bool { return jobs.TypeOfMode(i.mode) == sort }

// home is the way to a user's authorized_keys. Unless it is the job's own, its user is not
// trusted: Host's Inspect and WriteFile follow links, and so would do as root whatever that user points them at.
type home struct {
	jobs.Resident
	host jobs.Host
	own  bool

	// real is Home without links. Of the home, .ssh and the file, those that are missing are nil.
	real           string
	dir, ssh, file *inode
	content        text

	// target and stage are set with the lock.
	target, stage string
}

// visitHome returns nil if the host has no such user.
func visitHome(ctx context.Context, host jobs.Host, name string) (*home, error) {
	user, found, err := jobs.FindResident(ctx, host, name)
	if !found {
		return nil, err
	}
	login, err := host.Login(ctx)
	if err != nil {
		return nil, err
	}
	h := &home{Resident: user, host: host, own: login.UID == user.UID}
	switch {
	case !h.own && login.UID != 0:
		return nil, schemas.Failf(schemas.CodePermission, "cannot manage the keys of another user: permission denied")
	case !path.IsAbs(user.Home):
		return h, nil
	}
	return h, h.look(ctx)
}

// script calls a function of home.sh.
func (h *home) script(words ...string) string {
	follow := ""
	if h.own {
		follow = "-L"
	}
	return jobs.Script("home=%s follow=%s\n", cmp.Or(h.real, h.Home), follow) + homeScript + schemas.ShellJoin(words...)
}

func (h *home) look(ctx context.Context) error {
	const tries = 10 // Another job may replace the file between its description and its reading.
	var output jobs.Output
	var err error
	for try := 0; err == nil && (try == 0 || output.ExitCode == exitChanged); try++ {
		if try == tries {
			return errChanged
		}
		output, err = h.host.Query(ctx, h.script("look", strconv.Itoa(schemas.MaxEditedFile)))
	}
	if output.Stdout, h.content = nil, output.Stdout; err != nil || output.ExitCode != 0 {
		return cmp.Or(err, output.Err("read the keys"))
	}
	place, rest, _ := bytes.Cut(h.content, []byte{0})
	h.real, h.dir, h.ssh, h.file = string(place), nil, nil, nil
	for _, found := range []**inode{&h.dir, &h.ssh, &h.file} {
		if len(rest) == 0 {
			break
		}
		var line []byte
		line, rest, _ = bytes.Cut(rest, []byte("\n"))
		i := &inode{line: string(line)}
		if _, err := fmt.Sscanf(i.line, "%x %d %d %d %d", &i.mode, &i.uid, &i.gid, &i.links, &i.size); err != nil {
			return schemas.Failf(schemas.CodeUnsupported, "cannot understand what the host's stat prints").WithDetail(i.line)
		}
		*found = i
	}
	h.content = rest
	return nil
}

// obstacle says why the keys must be left alone.
func (h *home) obstacle() string {
	const followed = " is a symbolic link, which is not followed in another user's home"
	switch {
	case h.dir == nil:
		return ""
	case h.dir.uid != h.UID && h.dir.uid != 0:
		return "the home directory belongs to another user"
	case h.dir.uid != h.UID && h.real != path.Clean(h.Home):
		return "the path of the home directory leads through a link to a directory of root's"
	case h.ssh == nil:
		return ""
	case h.ssh.is(schemas.Symlink):
		return "~/.ssh" + followed
	case !h.ssh.is(schemas.Directory):
		return "~/.ssh is not a directory"
	case h.dir.uid != h.UID && h.ssh.uid != h.UID && !h.accepts(h.ssh, searchable):
		return "neither the home directory nor ~/.ssh belongs to the user"
	case h.file == nil:
		return ""
	case h.file.is(schemas.Symlink):
		return "~/.ssh/authorized_keys" + followed
	case !h.file.is(schemas.Regular):
		return "~/.ssh/authorized_keys is not a regular file"
	case h.file.links > 1 && h.file.uid != h.UID:
		return "~/.ssh/authorized_keys is a hard link to another user's file"
	case h.file.size > schemas.MaxEditedFile:
		return "~/.ssh/authorized_keys is past the limit of 64 MiB"
	}
	return ""
}

func (h *home) refusal() error {
	if obstacle := h.obstacle(); obstacle != "" {
		return schemas.Failf(schemas.CodeHost, "%s; nothing was changed, so put that right on the host", obstacle)
	}
	return nil
}

// accepts reports whether StrictModes would, and sshd, which looks as the user, has the needed right. It accepts what is missing.
func (h *home) accepts(found *inode, right uint32) bool {
	switch {
	case found == nil:
		return true
	case found.uid == h.UID:
		right <<= 6
	case found.uid != 0:
		return false
	case found.gid == h.GID:
		right <<= 3
	}
	return found.mode&writableByOthers == 0 && found.mode&right != 0
}

// keptByRoot reports whether root has taken something away from the user in a way that works.
func (h *home) keptByRoot(found *inode, right uint32) bool {
	return found != nil && found.uid != h.UID && h.accepts(found, right)
}

// prepare leaves a ~/.ssh that sshd accepts.
func (h *home) prepare(ctx context.Context) error {
	if err := h.refusal(); err != nil || h.keptByRoot(h.ssh, searchable) {
		return err
	}
	if h.ssh != nil && h.ssh.uid == h.UID && h.ssh.mode&0o777 == 0o700 {
		return nil
	}
	owner := ""
	if !h.own {
		owner = jobs.Owner(&h.UID, &h.GID)
	}
	return change(ctx, h.host, "set up ~/.ssh", h.script("prepare", owner))
}

// lock takes the lock that every other kind takes for the file, and looks again.
func (h *home) lock(ctx context.Context) (err error) {
	if err := h.refusal(); err != nil {
		return err
	}
	if h.target = path.Join(h.real, ".ssh/authorized_keys"); h.own {
		entry, err := h.host.Inspect(ctx, h.target, jobs.Want{})
		if err != nil {
			return err
		}
		h.target = entry.Path
	}
	if h.stage, err = h.host.Reserve(ctx, h.target); err == nil {
		err = h.look(ctx)
	}
	return cmp.Or(err, h.refusal())
}

func (h *home) described() string { return cmp.Or(h.file, &inode{}).line }

func (h *home) remove(ctx context.Context) error {
	if h.own {
		return removeFile(ctx, h.host, h.target)
	}
	return change(ctx, h.host, "delete the file", h.script("remove", h.stage, h.described()))
}

// write replaces the file. With secure it is then the user's alone, and otherwise keeps its owner and mode.
func (h *home) write(ctx context.Context, content []byte, secure bool) error {
	mode, uid, gid := schemas.Mode(0o600), h.UID, h.GID
	if h.file != nil && (!secure || h.keptByRoot(h.file, readable)) {
		mode, uid, gid = schemas.Mode(h.file.mode&0o777), h.file.uid, h.file.gid
	}
	if !h.own {
		// No shell word can hold a NUL.
		var printing []string
		for part := range bytes.SplitSeq(content, []byte{0}) {
			printing = append(printing, jobs.Script("printf %%s %s", string(part)))
		}
		return change(ctx, h.host, "write the keys", "content() { "+strings.Join(printing, `; printf '\000'; `)+"; }\n"+
			h.script("replace", h.stage, h.described(), jobs.Owner(&uid, &gid), mode.String()))
	}
	old, err := h.host.Inspect(ctx, h.target, jobs.Want{Digest: true})
	if err != nil {
		return err
	}
	if old.Type != schemas.Missing && old.SHA256 != schemas.Digest(h.content) {
		return errChanged
	}
	write := jobs.Write{Over: old, Content: bytes.NewReader(content), Size: int64(len(content)), Mode: &mode}
	if old.Type != schemas.Missing && old.UID != h.UID {
		write.UID, write.GID = &h.UID, &h.GID
	}
	return h.host.WriteFile(ctx, h.target, write)
}
