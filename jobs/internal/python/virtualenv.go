package python

import (
	"context"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/shellwords"
)

const (
	// Neither tool replaces a link to an interpreter that has gone.
	dropDeadLinks = `for link in "$venv"/bin/python*; do [ -e "$link" ] || rm -f "$link" || exit; done` + "\n"

	createWithVenv = needPython + `python3 -m venv --without-pip "$venv"`
	// The host's Python is preferred to one that uv keeps in a home, where other users cannot reach it.
	createWithUV = needUV + `python=$(command -v python3)
uv venv --quiet --no-project --allow-existing ${python:+--python "$python"} "$venv"`

	addPip = `"$venv/bin/python" -Im ensurepip --default-pip`
)

// prepare makes the virtualenv, or finishes one that is half made, so that the manager can work in it.
func (e *environment) prepare(ctx context.Context) error {
	if e.spec.Virtualenv == "" {
		return nil
	}
	if len(e.found.Unfinished) > 0 {
		// Managers take such a package for installed, and cannot uninstall it.
		if _, err := jobs.Must(ctx, e.change, "clear an unfinished installation", "rm -rf "+shellwords.Join(e.found.Unfinished...)); err != nil {
			return err
		}
	}
	ready := e.found.Virtualenv == kinds.VirtualenvReady
	if !ready {
		if err := e.giveFolder(ctx); err != nil {
			return err
		}
		create := createWithVenv
		if e.usesUV() {
			create = createWithUV
		}
		if err := e.run(ctx, "create the virtualenv", jobs.MakeDirsScript(e.spec.Root())+" || exit\n"+dropDeadLinks+create, nil); err != nil {
			return err
		}
	}
	if e.usesUV() || ready && e.found.Has("pip") {
		return nil
	}
	return e.run(ctx, "put pip in the virtualenv", addPip, nil)
}

// dismantleScript prints "removed" unless it finds a file that no new virtualenv has.
const dismantleScript = `[ -d "$venv" ] || { echo removed; exit; }
cd "$venv" || exit
set -f
own=
for pattern in pyvenv.cfg .gitignore CACHEDIR.TAG .lock lib64 '*/__pycache__' \
	'bin/python' 'bin/python[0-9]*' 'bin/pypy*' 'bin/*thon' 'bin/pip' 'bin/pip[0-9]*' 'bin/[Aa]ctivate*' 'bin/deactivate*' \
	bin/pydoc.bat bin/wheel 'bin/easy_install*'; do
	own="$own -o -path ./$pattern"
done
for pattern in pip 'pip-[0-9]*' setuptools 'setuptools-[0-9]*' wheel 'wheel-[0-9]*' \
	pkg_resources _distutils_hack distutils-precedence.pth '_virtualenv.*'; do
	own="$own -o -path ./lib/*/site-packages/$pattern"
done
others=$(find . \( ${own# -o} \) -prune -o ! -type d -print) || exit
[ -z "$others" ] || exit 0
# pyvenv.cfg goes last, so that a removal that is cut off leaves what is still known as a virtualenv.
rm -rf bin include lib lib64 .gitignore CACHEDIR.TAG .lock && rm -f pyvenv.cfg || exit
find . -depth -mindepth 1 -type d -exec rmdir {} \; 2>/dev/null
echo removed`

// pruneScript stops at the first directory that others have begun to use.
const pruneScript = `dir=%s top=%s
while case $dir/ in "$top"/*) rmdir "$dir" 2>/dev/null || [ ! -e "$dir" ] ;; *) false ;; esac; do dir=${dir%%/*}; done`

// dismantle removes a virtualenv that holds nothing but its own tools, and then the empty directories up to pruneTo.
func (e *environment) dismantle(ctx context.Context, pruneTo string) error {
	root := e.spec.Root()
	printed, err := jobs.Must(ctx, e.change, "remove the virtualenv", jobs.Script(preamble, root)+dismantleScript)
	if err != nil || !strings.Contains(printed, "removed") || pruneTo == "" {
		return err
	}
	if err := jobs.MustChange(ctx, e.job, "remove the virtualenv", jobs.Script(pruneScript, root, root)); err != nil || pruneTo == root {
		return err
	}
	e.job.Unlock() // The lock is an entry of the parent.
	return jobs.MustChange(ctx, e.job, "remove the virtualenv's parents", jobs.Script(pruneScript, path.Dir(root), pruneTo))
}
