package account

import (
	"context"
	_ "embed"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// createHomeScript fills the directory under another name, so that a half-made one is never taken for the home.
const createHomeScript = `home=%s parent=%s owner=%s
[ ! -e "$home" ] && [ ! -L "$home" ] || exit 0
umask 022
new=$(mktemp -d "$parent/.tfsystem-home.XXXXXX") || exit
mode=$(awk '$1 == "HOME_MODE" { mode = $2 } $1 == "UMASK" { mask = $2 } END { print (mode == "" && mask != "" ? "-" mask : mode) }' /etc/login.defs 2>/dev/null)
case $mode in -*) mode=$(printf %%o $((0777 & ~0${mode#-}))) ;; esac
mkdir "$new/home" && { [ ! -d /etc/skel ] || cp -RPp /etc/skel/. "$new/home"; } &&
	chmod "${mode:-755}" "$new/home" && chown -hR "$owner" "$new/home" && mv "$new/home" "$home"
status=$?
rm -rf "$new"
if command -v restorecon >/dev/null; then restorecon -R "$home"; fi
exit $status`

// createHome leaves a home that exists as it is.
func createHome(ctx context.Context, host jobs.Host, u user) error {
	home := path.Clean(u.home)
	return transact(ctx, host, "create the home directory", parentScript(home)+" || exit\n"+jobs.Script(createHomeScript, home, path.Dir(home), decimal(u.uid)+":"+decimal(u.gid)))
}

func within(inner, outer string) bool {
	return strings.HasPrefix(path.Clean(inner)+"/", strings.TrimSuffix(path.Clean(outer), "/")+"/")
}

// hasOwnHome reports whether a home holds nobody else's.
func (r records) hasOwnHome(u user) bool {
	shared := slices.ContainsFunc(r.users, func(other user) bool { return other.name != u.name && within(other.home, u.home) })
	return !shared && u.uid != 0 && path.IsAbs(u.home) && !strings.Contains(u.home+"/", "/../") && path.Clean(u.home) != "/"
}

// ownsHome reports whether a home is a directory that belongs to the user alone. Many services have / or /usr/sbin for a home.
func (r records) ownsHome(ctx context.Context, host jobs.Host, u user) (bool, error) {
	if !r.hasOwnHome(u) {
		return false, nil
	}
	entry, err := host.Inspect(ctx, path.Clean(u.home), jobs.Want{})
	return entry.Type == schemas.Directory && !entry.Linked && entry.UID == u.uid, err
}

func (c change) canMoveHome(ctx context.Context, u user, to string) (bool, error) {
	if owned, err := c.ownsHome(ctx, c.host, u); !owned || within(to, u.home) {
		return false, err
	}
	entry, err := c.host.Inspect(ctx, path.Clean(to), jobs.Want{})
	return entry.Type == schemas.Missing && !entry.Linked, err
}

const removeHomeScript = `home=%s
if rm --one-file-system -f 2>/dev/null; then exec rm --one-file-system -rf "$home"; fi
find "$home" -xdev -depth \( -type d -exec rmdir {} \; -o ! -type d -exec rm -f {} \; \)
[ ! -e "$home" ]`

// removeHome stays on the home's file system.
func (c change) removeHome(ctx context.Context, u user) error {
	if owned, err := c.ownsHome(ctx, c.host, u); !owned {
		return err
	}
	return transact(ctx, c.host, "delete the home directory", jobs.Script(removeHomeScript, path.Clean(u.home)))
}

// parentScript makes the directory that a home goes in.
func parentScript(home string) string {
	return "(umask 022 && " + jobs.MakeDirsScript(path.Dir(path.Clean(home))) + ")"
}

// mayRemoveHome is false for a home in which another resource declares something.
func mayRemoveHome(ctx context.Context, job jobs.Job, u user) (bool, error) {
	uses, err := job.Managed.Paths(ctx, path.Clean(u.home), "")
	for _, at := range lists.Keys(uses) {
		if uses[at].Declared {
			job.Managed.Leave("another resource declares " + at + " in its home")
			return false, err
		}
	}
	return true, err
}

//go:embed belongings.sh
var belongingsScript string

// belongingsOf starts a script that calls the functions of belongings.sh.
func belongingsOf(name string) string { return jobs.Script("name=%s\n", name) + belongingsScript }

// sealCall leaves out a home that another account needs.
func (r records) sealCall(u user) string {
	twin := slices.ContainsFunc(r.users, func(other user) bool { return other.name != u.name && other.uid == u.uid })
	switch {
	case twin:
		return ":"
	case !r.hasOwnHome(u):
		return "seal ''"
	}
	return jobs.Script("seal %s %s %s", path.Clean(u.home), decimal(u.uid), decimal(u.gid))
}

// reclaim gives a user the home, mail and crontab that its name had under other ids.
func reclaim(ctx context.Context, host jobs.Host, u user) error {
	return transact(ctx, host, "give it its home and mail", belongingsOf(u.name)+jobs.Script("reclaim %s %s %s", u.home, decimal(u.uid), decimal(u.gid)))
}

// checkHome refuses a home that the user could not use. An empty one stands for the default.
func checkHome(ctx context.Context, host jobs.Host, name, home string, toCreate bool) (exists bool, _ error) {
	printed, err := jobs.Must(ctx, host.Query, "look at the home directory", belongingsOf(name)+jobs.Script("check_home %s", home))
	problem, rest, _ := strings.Cut(printed, ":")
	former, home, _ := strings.Cut(rest, ":")
	switch {
	case problem == "file" && toCreate:
		return true, schemas.Failf(schemas.CodeHost, "its home, %s, is there but is not a directory; move that away, or choose another home", home)
	case problem == "sealed":
		return true, schemas.Failf(schemas.CodeHost, "its home, %s, holds the files of the deleted user %s; move it away, or choose another home", home, former).
			WithDetail("To hand them over, delete .tfsystem-former-owner in it, apply, and give it to the new user with chown -R.")
	}
	return problem != "", err
}
