package account

import (
	"context"
	_ "embed"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

//go:embed belongings.sh
var belongingsScript string

// belongingsOf starts a script that calls the functions of belongings.sh.
func belongingsOf(name string) string { return jobs.Script("name=%s\n", name) + belongingsScript }

// sealCall leaves out a home that another account needs.
func (r records) sealCall(u user) string {
	_, twin := find(r.users, func(other user) bool { return other.name != u.name && other.uid == u.uid })
	switch {
	case twin:
		return ":"
	case !r.hasOwnHome(u):
		return "seal ''"
	}
	return jobs.Script("seal %s %s %s", path.Clean(u.home), decimal(u.uid), decimal(u.gid))
}

func reclaimCall(u user) string {
	return jobs.Script("reclaim %s %s %s", u.home, decimal(u.uid), decimal(u.gid))
}

// reclaim gives a user the home, mail and crontab that its name had under other ids.
func reclaim(ctx context.Context, host jobs.Host, u user) error {
	return mustTransact(ctx, host, "give it its home and mail", belongingsOf(u.name)+reclaimCall(u))
}

// checkHome refuses a home that the user could not use. An empty one stands for the default.
func checkHome(ctx context.Context, host jobs.Host, name, home string, toCreate bool) error {
	printed, err := jobs.Must(ctx, host.Query, "look at the home directory", belongingsOf(name)+jobs.Script("check_home %s", home))
	problem, rest, _ := strings.Cut(printed, ":")
	former, home, _ := strings.Cut(rest, ":")
	switch {
	case problem == "file" && toCreate:
		return schemas.Failf(schemas.CodeHost, "its home, %s, is there but is not a directory; move that away, or choose another home", home)
	case problem == "sealed":
		return schemas.Failf(schemas.CodeHost, "its home, %s, holds the files of the deleted user %s; move it away, or choose another home", home, former).
			WithDetail("To hand them over, delete .tfsystem-former-owner in it, apply, and give it to the new user with chown -R.")
	}
	return err
}
