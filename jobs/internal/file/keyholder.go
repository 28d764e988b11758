package file

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/file/internal/sshd"
	"terraform.local/tfsystem/schemas"
)

// Bits of a mode.
const readable, searchable, writableByGroup, writableByAll = 0o4, 0o1, 0o020, 0o002

// keyHolder is a user as sshd sees it, which reads the keys with that user's rights.
type keyHolder struct {
	jobs.UserEntry
	host  jobs.Host
	name  string
	rules sshd.Rules
	// own says that the job acts as this user.
	own bool

	// The rest is looked up only where a mode turns on it.
	gids []string
	// isAlone says that nobody else is in the user's primary group.
	isAlone bool
}

// findKeyHolder returns one without a home or rules for a user that the host lacks, whose keys may still lie somewhere.
func findKeyHolder(ctx context.Context, host jobs.Host, name string) (_ *keyHolder, exists bool, err error) {
	user, exists, err := jobs.FindUser(ctx, host, name)
	if err != nil || !exists {
		return &keyHolder{UserEntry: jobs.UserEntry{UID: -1, GID: -1}, host: host, name: name}, false, err
	}
	login, err := host.Login(ctx)
	if err != nil {
		return nil, true, err
	}
	h := &keyHolder{UserEntry: user, host: host, name: name, own: login.UID == user.UID}
	if !h.own && login.UID != 0 {
		return nil, true, schemas.Failf(schemas.CodePermission, "cannot manage the keys of another user: permission denied")
	}
	h.rules, err = sshd.Read(ctx, host, name, user)
	return h, true, err
}

// script lets calls use the functions of keyfile.sh.
func (h *keyHolder) script(calls string) string {
	follow := ""
	if h.own {
		follow = "-L"
	}
	return jobs.Script("follow=%s\n", follow) + keyFileScript + calls
}

func (h *keyHolder) query(ctx context.Context, calls string) ([]byte, error) {
	const tries = 10 // Another job may replace the file between its description and its reading.
	for range tries {
		output, err := h.host.Query(ctx, h.script(calls))
		if err != nil || output.ExitCode != jobs.ExitChanged {
			return output.Stdout, cmp.Or(err, output.ErrOnly().Err("read the keys"))
		}
	}
	return nil, jobs.ErrChanged
}

// groupsScript prints a line with the ids of a user's groups, and then the names of all in its primary group.
const groupsScript = `export gid=%s; id -G -- %s
awk -F: 'FILENAME ~ /passwd/ && $4 == ENVIRON["gid"] { print $1 }
	FILENAME ~ /group/ && $3 == ENVIRON["gid"] { gsub(/,/, "\n", $4); print $4 }' /etc/passwd /etc/group`

// learnGroups does nothing unless a right on the way depends on them.
func (h *keyHolder) learnGroups(ctx context.Context, way []*inode) error {
	depends := slices.ContainsFunc(way, func(i *inode) bool {
		return i.mode&writableByGroup != 0 || i.uid != h.UID && i.gid != h.GID && i.mode>>3&^i.mode&(readable|searchable) != 0
	})
	if !depends || h.gids != nil {
		return nil
	}
	printed, err := jobs.Must(ctx, h.host.Query, "look up the user's groups", jobs.Script(groupsScript, strconv.FormatInt(h.GID, 10), h.name))
	gids, members, _ := strings.Cut(printed, "\n")
	h.gids = strings.Fields(gids)
	h.isAlone = slices.Equal(slices.Compact(strings.Fields(members)), []string{h.name})
	return err
}

func (h *keyHolder) may(found *inode, right uint32) bool {
	switch {
	case h.UID == 0:
		return true
	case found.uid == h.UID:
		right <<= 6
	case found.gid == h.GID || slices.Contains(h.gids, strconv.FormatInt(found.gid, 10)):
		right <<= 3
	}
	return found.mode&right != 0
}

func (h *keyHolder) isOpenToOthers(found *inode) bool {
	trusted := h.rules.TrustsOwnGroup && found.gid == h.GID && h.isAlone
	return found.mode&writableByAll != 0 || found.mode&writableByGroup != 0 && !trusted
}

// accepts reports whether any server's StrictModes would, and the user has the needed right. It accepts what is missing.
func (h *keyHolder) accepts(found *inode, right uint32) bool {
	return found == nil || (found.uid == h.UID || found.uid == 0) && found.mode&(writableByGroup|writableByAll) == 0 && h.may(found, right)
}

// keptByRoot reports whether root has taken something away from the user in a way that works.
func (h *keyHolder) keptByRoot(found *inode, right uint32) bool {
	return found != nil && found.uid != h.UID && h.accepts(found, right)
}
