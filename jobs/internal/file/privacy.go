package file

import (
	"context"
	"path"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// closedDirsScript prints the directories, from the given one up, that somebody may not pass.
const closedDirsScript = `cd -P %s || exit
dir=$PWD
set -- /
while [ "${dir#/}" ]; do set -- "$@" "$dir"; dir=${dir%%/*}; done
find "$@" -prune ! -perm -111`

// isPublic reports whether everyone on the host may read a file. In doubt it says no.
func isPublic(ctx context.Context, host jobs.Host, entry jobs.Entry) bool {
	const readByAll = 0o444
	return entry.Type == schemas.Regular && entry.Mode&readByAll == readByAll && isReachable(ctx, host, path.Dir(entry.Path))
}

// isReachable reports whether everyone may pass a directory and those above it. In doubt it says no.
func isReachable(ctx context.Context, host jobs.Host, dir string) bool {
	closed, err := jobs.Must(ctx, host.Query, "look at its directories", jobs.Script(closedDirsScript, dir))
	return err == nil && closed == ""
}

// modeByPlace is the mode of a new file for which none is given, or nil for the system's default. Cron's entries often hold passwords.
func modeByPlace(file string) *schemas.Mode {
	if path.Dir(path.Clean(file))+"/" == kinds.CronDir {
		return new(jobs.PrivateMode)
	}
	return nil
}

// newFileMode is modeByPlace, but also goes by where the content comes from.
func newFileMode(ctx context.Context, host jobs.Host, spec kinds.File) (*schemas.Mode, error) {
	if spec.ContentWO != nil {
		return new(jobs.PrivateMode), nil
	}
	if mode := modeByPlace(string(spec.Path)); mode != nil || spec.MaxMode == nil {
		return mode, nil
	}
	login, err := host.Login(ctx)
	return new(0o666 & *spec.MaxMode &^ login.Umask), err
}
