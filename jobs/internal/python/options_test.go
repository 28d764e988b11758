package python_test

import (
	"testing"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// followsRangesAndRequirements expects foo-bar 1 and app in the virtualenv, and leaves them so.
func (s *pythonHost) followsRangesAndRequirements() {
	s.expectDrift(s.spec(">=1, <3", "foo-bar"))
	s.Changes(s.spec(">1", "foo-bar"))

	spec := s.spec("")
	spec.Requirements = "/srv/my app/requirements.txt"
	s.expectDrift(spec, "requirements not read")
	s.expectRefusal(spec, schemas.CodeNotFound, "has no file /srv/my app/requirements.txt", "")
	s.sh(`mkdir '/srv/my app'; cd '/srv/my app'; echo '-r requirements.txt' >requirements.txt`)
	s.expectRefusal(spec, schemas.CodeInvalid, "or itself", "")
	s.sh(`cd '/srv/my app'; echo '-e .' >bounds.txt
printf '\357\273\277-c bounds.txt\r\nFoo_Bar ; python_version >= "3"\r\nnever ; sys_platform == "win32"\r\napp' >requirements.txt`)
	s.expectRefusal(spec, schemas.CodeInvalid, "bounds.txt: line 1 names a URL, a path or an editable project", "")
	s.sh(`printf 'foo-bar<2\nunused==1\n' >'/srv/my app/bounds.txt'`)
	s.expectDrift(spec, "foo-bar version")
	s.Changes(spec)
	s.sh(`test "$("$venv/bin/python" -Bm foo_bar)" = 1`)
}

func TestPythonAsAUser(t *testing.T) {
	t.Parallel()
	s := newPythonHost(t, kinds.UV)
	spec := s.spec("", "base")
	spec.User = "app"
	s.expectDrift(spec, "base missing")
	s.expectRefusal(spec, schemas.CodeNotFound, "app", "")

	// The account has no home, and no right to the folder above.
	s.sh("useradd --system --home-dir /nonexistent --shell /usr/sbin/nologin app")
	s.Changes(spec)
	s.Prints(`cd '/opt/my app'; stat -c '%U %a' . venv; find venv ! -user app`, "root 755\napp 755\n")

	// A look must not run as root what the user can replace.
	s.sh(`rm "$venv/bin/python"; printf '#!/bin/sh\nid -un >/tmp/ran-as\n' >"$venv/bin/python"; chmod +x "$venv/bin/python"`)
	s.Observe(spec)
	s.Prints("cat /tmp/ran-as", "app\n")

	// Nor does root make a folder where a link of the user's leads.
	s.sh("runuser -u plain -- ln -s /etc ~plain/apps")
	spec.User, spec.Virtualenv = "plain", "/home/plain/apps/venv"
	s.ExpectFailure(s.Converge(spec), schemas.CodePermission)
	s.sh("test ! -e /etc/venv")

	spec.Virtualenv = ""
	s.expectRefusal(spec, schemas.CodeUnsupported, "set virtualenv", "externally")
	s.sh("rm /usr/lib/python3*/EXTERNALLY-MANAGED")
	for _, spec.Manager = range []kinds.PythonManager{kinds.Pip, kinds.UV} {
		spec.Ensure = schemas.Present
		s.Changes(spec)
		s.Prints("stat -c %U ~plain/.local/lib/*/site-packages/base.py; ! python3 -c 'import base' 2>/dev/null", "plain\n")
		spec.Ensure = schemas.Absent
		s.Changes(spec)
	}
}
