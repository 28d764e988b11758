package jobs

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// Database is one of the host's two account databases.
type Database struct {
	noun, table, directoryNode, directoryID string
}

// The account databases.
var (
	Users  = Database{"user", "passwd", "user", "uid"}
	Groups = Database{"group", "group", "group", "gid"}
)

// lookupScript prints the entry for a name or an id in the form of /etc/passwd,
// or nothing. It asks the name service where it can, so LDAP accounts count.
// A name that is not found ends it with notFound, so that Host.Lookup does not
// keep that answer: another login may be about to create the account.
const lookupScript = `table=%s node=%s id=%s key=%s by=%s
if command -v getent >/dev/null; then
	entry=$(getent "$table" "$key") || [ $? -eq 2 ] || exit
elif command -v dscacheutil >/dev/null; then
	[ "$by" = 1 ] && attribute=name || attribute=$id
	entry=$(dscacheutil -q "$node" -a "$attribute" "$key" |
		awk -v id="$id:" '!NF { exit } { of[$1] = substr($0, length($1) + 2) }
			END { if (id in of) print of["name:"] ":x:" of[id] ":" of["gid:"] "::" of["dir:"] }')
else
	entry=$(key=$key awk -F: -v by="$by" '
		$by "" == ENVIRON["key"] || (by == 3 && $3 ~ /^-[0-9]+$/ && $3 + 4294967296 == ENVIRON["key"] + 0) { print; exit }' "/etc/$table") || exit
fi
printf %%s "$entry"
[ "$entry" ] || [ "$by" = 3 ] || exit 100`

const notFound = 100

// account is the start of a database entry.
type account struct {
	name string
	id   int64
	// rest are the fields after the id.
	rest []string
}

// lookup finds an entry by its first field, the name, or its third, the id.
func (d Database) lookup(ctx context.Context, ask func(context.Context, string) (Output, error), key, byField string) (account, bool, error) {
	output, err := ask(ctx, d.script(key, byField))
	if err != nil || output.ExitCode == notFound {
		return account{}, false, err
	}
	entry := string(output.Stdout)
	if err := output.Err("look up the " + d.noun + " " + key); err != nil || entry == "" {
		return account{}, false, err
	}
	return d.parse(key, entry)
}

func (d Database) script(key, byField string) string {
	return Script(lookupScript, d.table, d.directoryNode, d.directoryID, key, byField)
}

func (d Database) parse(key, entry string) (account, bool, error) {
	fields := strings.Split(strings.TrimSpace(entry), ":")
	if len(fields) >= 3 {
		if id, err := ParseID(fields[2]); err == nil {
			return account{name: fields[0], id: id, rest: fields[3:]}, true, nil
		}
	}
	return account{}, false, d.malformed(key)
}

func (d Database) malformed(key string) error {
	return schemas.Failf(schemas.CodeHost, "the entry of the %s %s is malformed; repair /etc/%s", d.noun, key, d.table)
}

// Find returns the id of a name. It is nil if the name is empty or unknown.
func (d Database) Find(ctx context.Context, host Host, name string) (*int64, error) {
	if name == "" {
		return nil, nil
	}
	entry, found, err := d.lookup(ctx, host.Lookup, name, "1")
	if !found {
		return nil, err
	}
	return &entry.id, nil
}

// UserEntry is a user with its primary group and its home directory.
type UserEntry struct {
	UID, GID int64
	Home     string
}

// FindUser is Find for the user's whole entry, as it is now.
func FindUser(ctx context.Context, host Host, name string) (user UserEntry, found bool, err error) {
	entry, found, err := Users.lookup(ctx, host.Query, name, "1")
	if !found {
		return user, false, err
	}
	if len(entry.rest) < 3 {
		return user, false, Users.malformed(name)
	}
	gid, err := ParseID(entry.rest[0])
	if err != nil {
		return user, false, Users.malformed(name)
	}
	return UserEntry{UID: entry.id, GID: gid, Home: entry.rest[2]}, true, nil
}

// FindOwners is Find for a user and a group, in one round trip if the host has both.
func FindOwners(ctx context.Context, host Host, user, group string) (uid, gid *int64, err error) {
	if user != "" && group != "" {
		output, err := host.Lookup(ctx, Users.script(user, "1")+"\nprintf '\\000'\n"+Groups.script(group, "1"))
		if err != nil {
			return nil, nil, err
		}
		first, second, _ := strings.Cut(string(output.Stdout), "\x00")
		userEntry, hasUser, _ := Users.parse(user, first)
		groupEntry, hasGroup, _ := Groups.parse(group, second)
		if hasUser && hasGroup {
			return &userEntry.id, &groupEntry.id, nil
		}
	}
	// Asking for each alone tells what is amiss.
	if uid, err = Users.Find(ctx, host, user); err == nil {
		gid, err = Groups.Find(ctx, host, group)
	}
	return uid, gid, err
}

// Require fails unless the host has the name, or that is empty.
func (d Database) Require(ctx context.Context, host Host, name string) error {
	if id, err := d.Find(ctx, host, name); err != nil || id != nil || name == "" {
		return err
	}
	return d.NotFound(name)
}

// NotFound is the error for a name that the host does not have.
func (d Database) NotFound(name string) error {
	return schemas.Failf(schemas.CodeNotFound, "the host has no %s named %q; create it first, or correct the name", d.noun, name)
}

// Name returns the name of an id, or "" if it has none.
func (d Database) Name(ctx context.Context, host Host, id int64) (string, error) {
	entry, _, err := d.lookup(ctx, host.Lookup, strconv.FormatInt(id, 10), "3")
	return entry.name, err
}

// CurrentName is Name without the answers that jobs share, for those who are about to give out the id.
func (d Database) CurrentName(ctx context.Context, host Host, id int64) (string, error) {
	entry, _, err := d.lookup(ctx, host.Query, strconv.FormatInt(id, 10), "3")
	return entry.name, err
}

// ParseID reads a user or group id. Some systems print the large ones as
// negative numbers, such as -2 for 4294967294.
func ParseID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < math.MinInt32 || id > math.MaxUint32 {
		return 0, fmt.Errorf("%q is not a user or group id", text)
	}
	if id < 0 {
		id += 1 << 32
	}
	return id, nil
}
