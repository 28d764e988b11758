// Package account manages the users and groups of a Linux host: through
// shadow-utils where it has them, and otherwise in the account files themselves.
package account

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

const (
	passwdFile  = "/etc/passwd"
	groupFile   = "/etc/group"
	shadowFile  = "/etc/shadow"
	gshadowFile = "/etc/gshadow"
)

// user is an entry in the form of /etc/passwd.
type user struct {
	name                 string
	uid, gid             int64
	comment, home, shell string
	// password is the field of /etc/shadow, where that was read.
	password string
	external bool
}

// group is an entry in the form of /etc/group.
type group struct {
	name     string
	gid      int64
	members  []string
	external bool
}

// records is the part of a host's accounts that a job has read.
type records struct {
	users  []user
	groups []group
	// shadow has the fields of the entries that were read from /etc/shadow, by name.
	shadow map[string][]string
	// shadowHidden says that there is an /etc/shadow which this login cannot read.
	shadowHidden   bool
	hasShadowUtils bool
	homeMissing    bool
}

// readScript prints, each behind the name of its source, the lines of the files in $whole and those
// of $name in the others. The name service is asked only if /etc/$table has no such line.
const readScript = `export table=%s name=%s whole=%s
[ ! -e /etc/master.passwd ] || { echo foreign; exit; }
shadow=
if [ "$table" = group ]; then :; elif [ -r /etc/shadow ]; then shadow=/etc/shadow; elif [ -e /etc/shadow ]; then echo hidden; fi
has() { command -v "$1" >/dev/null; }
if has useradd && has usermod && has groupmod && has gpasswd; then echo tools; fi
awk -F: '{ named = ($1 "" == ENVIRON["name"]) }
	named && FILENAME == "/etc/" ENVIRON["table"] { found = 1 }
	named || index(ENVIRON["whole"], FILENAME) { print FILENAME ":" $0 }
	END { exit (found ? 0 : 3) }' /etc/passwd /etc/group $shadow
case $? in
0) ;;
3) if has getent; then printf %%s "$table:"; getent "$table" "$name" || [ $? -eq 2 ] || exit; echo; fi ;;
*) exit 1 ;;
esac
`

// homeScript follows readScript.
const homeScript = `home=$(awk -F: '$1 "" == ENVIRON["name"] { print $6; exit }' /etc/passwd)
if [ "$home" ] && [ ! -d "$home" ]; then
	case $(ls -d "$home" 2>&1) in *'ermission denied'*) echo "$home: Permission denied" >&2; exit 1 ;; '' | "$home" | *'No such'* | *'Not a dir'*) echo homeless ;; esac
fi`

// read runs a script that prints records, among them those of the account name.
func read(ctx context.Context, host jobs.Host, name, script string) (records, error) {
	output, err := host.Query(ctx, script)
	if err := cmp.Or(err, output.ErrOnly().Err("read the accounts")); err != nil {
		return records{}, err
	}
	return parseRecords(string(output.Stdout), name)
}

// parseRecords passes over comments and broken lines, as the C library does, unless they are those of name.
func parseRecords(printed, name string) (r records, err error) {
	r.shadow = map[string][]string{}
	for line := range strings.SplitSeq(printed, "\n") {
		source, entry, _ := strings.Cut(line, ":")
		fields, sound := strings.Split(entry, ":"), true
		switch source {
		case "foreign":
			return r, schemas.Failf(schemas.CodeUnsupported, "users and groups are supported on Linux only; on this host use system_cmd")
		case "hidden":
			r.shadowHidden = true
		case "tools":
			r.hasShadowUtils = true
		case "homeless":
			r.homeMissing = true
		case passwdFile, "passwd":
			sound = r.parseUser(fields, source != passwdFile, name)
		case groupFile, "group":
			sound = r.parseGroup(fields, source != groupFile)
		case shadowFile:
			_, seen := r.shadow[fields[0]]
			if sound = len(fields) > 1; sound && !seen {
				r.shadow[fields[0]] = fields
			}
		}
		if !sound && fields[0] == name {
			return r, schemas.Failf(schemas.CodeHost, "its entry in %s is malformed; repair that line", source)
		}
	}
	for i, u := range r.users {
		if entry, shadowed := r.shadow[u.name]; shadowed && u.password == inShadow {
			r.users[i].password = entry[passwordField]
		}
	}
	return r, nil
}

func (r *records) parseUser(fields []string, external bool, asked string) bool {
	if len(fields) != 7 {
		return false
	}
	uid, uidErr := jobs.ParseID(fields[2])
	gid, gidErr := jobs.ParseID(fields[3])
	if uidErr != nil || gidErr != nil {
		return false
	}
	u := user{name: fields[0], password: fields[1], uid: uid, gid: gid, comment: fields[4], home: fields[5], shell: fields[6], external: external}
	if external {
		u.name = asked // A directory may answer in another spelling.
	}
	r.users = append(r.users, u)
	return true
}

func (r *records) parseGroup(fields []string, external bool) bool {
	if len(fields) != 3 && len(fields) != 4 {
		return false
	}
	gid, err := jobs.ParseID(fields[2])
	if err == nil {
		r.groups = append(r.groups, group{name: fields[0], gid: gid, members: splitMembers(strings.Join(fields[3:], "")), external: external})
	}
	return err == nil
}

func splitMembers(list string) []string {
	members := lists.Map(strings.Split(list, ","), strings.TrimSpace)
	return slices.DeleteFunc(members, func(member string) bool { return member == "" })
}

func find[T any](entries []T, matches func(T) bool) (entry T, found bool) {
	if i := slices.IndexFunc(entries, matches); i >= 0 {
		return entries[i], true
	}
	return entry, false
}

func (r records) user(name string) (user, bool) {
	return find(r.users, func(u user) bool { return u.name == name })
}

func (r records) localGroup(name string) (group, bool) {
	return find(r.groups, func(g group) bool { return g.name == name && !g.external })
}
