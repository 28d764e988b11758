package python

import (
	"context"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// query runs a look. With a user it runs as that, since a look may start a Python that the user can replace.
func (e *environment) query(ctx context.Context, script string) (jobs.Output, error) {
	if e.spec.User == "" {
		return e.job.Query(ctx, script)
	}
	output, err := e.change(ctx, script)
	if err == nil && output.Truncated {
		err = schemas.Failf(schemas.CodeTooLarge, "the requirements, or the list of installed packages, are over 4 MiB")
	}
	return output, err
}

// change is Host.Change, as the user if there is one.
func (e *environment) change(ctx context.Context, script string) (jobs.Output, error) {
	if e.spec.User == "" {
		return e.job.Change(ctx, script)
	}
	return e.job.Run(ctx, jobs.Command{Script: "export LC_ALL=C\n" + script, User: string(e.spec.User), Dir: "/"})
}

// findUser is false for one that the same apply has yet to create.
func (e *environment) findUser(ctx context.Context) (exists bool, err error) {
	if e.spec.User == "" {
		return true, nil
	}
	e.user, exists, err = jobs.FindUser(ctx, e.job, string(e.spec.User))
	return exists, err
}

// keepOutScript ends a script of root's if the user owns a directory or a link above $top, and so decides where the path leads.
const keepOutScript = `user=%s top=%s venv=%s
while top=${top%%/*}; [ -n "$top" ]; do [ -z "$(find "$top" "$top/." -prune -user "$user")" ] || exit 0; done
umask 022
`

// giveFolder has root make the folder of a new virtualenv for the user, who may have no right to.
func (e *environment) giveFolder(ctx context.Context) error {
	if e.spec.User == "" || e.found.MissingFrom == "" {
		return nil
	}
	if login, err := e.job.Login(ctx); err != nil || login.UID != 0 {
		return err
	}
	umask, err := jobs.Must(ctx, e.query, "read the user's umask", e.withUmask("umask"))
	if err != nil {
		return err
	}
	root := e.spec.Root()
	return jobs.MustChange(ctx, e.job, "create the virtualenv",
		jobs.Script(keepOutScript, string(e.spec.User), e.found.MissingFrom, root)+jobs.MakeDirsScript(path.Dir(root))+
			jobs.Script(` && umask %s && mkdir "$venv" && chown -h %s "$venv"`, strings.TrimSpace(umask), jobs.Owner(&e.user.UID, &e.user.GID)))
}

// userBase sets $base for uv, which has no --user. It heeds PEP 668 as pip does there, since uv does not with --prefix.
const userBase = `base=$(python3 -Ec 'import os, site, sys, sysconfig
if os.path.exists(os.path.join(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")): sys.exit("python3 is externally managed")
print(site.getuserbase())') || exit
`
