package file

import (
	"context"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
)

// admittedBy is the rights on a directory that the classes need to which a mode gives any.
func admittedBy(change schemas.ModeChange) (rights schemas.Mode) {
	mode := change.Apply(0o700, true)
	if mode&0o070 != 0 {
		rights |= 0o050
	}
	if mode&0o007 != 0 {
		rights |= 0o055
	}
	return rights
}

// createParents makes those of a new thing. They follow the umask, but let everyone through to it whom it admits.
// So do the directories that were made for an earlier thing.
func createParents(ctx context.Context, job jobs.Job, target string, found kinds.Node, thing jobs.Permissions, mode schemas.ModeChange) error {
	var made []string
	if found.MissingFrom != "" {
		made = lists.Filter(schemas.Above(target), func(dir string) bool { return strings.HasPrefix(dir+"/", found.MissingFrom+"/") })
		if err := jobs.MustChange(ctx, job, "create the parent directories", jobs.MakeDirsScript(path.Dir(target))); err != nil {
			return err
		}
	}
	rights := admittedBy(mode)
	if thing.UID != nil && *thing.UID != 0 || thing.GID != nil && *thing.GID != 0 {
		rights |= 0o011 // To these directories, its owner and group are others.
	}
	if rights == 0 || found.Type != schemas.Missing {
		return nil
	}
	earlier, err := job.Managed.MadeAbove(ctx, target)
	if made = lists.Sorted(append(made, earlier...)); err != nil || len(made) == 0 {
		return err
	}
	login, err := job.Login(ctx)
	if err != nil || login.Umask&rights == 0 {
		return err
	}
	return jobs.MustChange(ctx, job, "open the parent directories", "chmod "+adding(rights)+" "+shellwords.Join(made...))
}

// adding is chmod's argument for rights of the group and of others.
func adding(rights schemas.Mode) string {
	letters := map[schemas.Mode]string{0o1: "x", 0o5: "rx"}
	return "g+" + letters[rights>>3&0o7] + ",o+" + letters[rights&0o7]
}
