package file_test

import (
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestWhoMayReadAFile(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		r.Prints("mkdir -p /etc/cron.d; cd /srv; mkdir -m 750 closed; mkdir closed/open; ln -s closed/open/file link; echo old >kept", "")
		r.Changes(
			kinds.File{Path: "/srv/usual", Content: new(field.Content("x"))},
			kinds.File{Path: "/srv/link", Content: new(field.Content("x"))},
			kinds.File{Path: "/srv/secret", ContentWO: new(field.Content("x"))},
			kinds.File{Path: "/srv/large", ContentWO: new(field.Content(strings.Repeat("x", 100<<10)))},
			kinds.File{Path: "/srv/given", ContentWO: new(field.Content("x")), Ownership: kinds.Ownership{Mode: "0604"}},
			kinds.File{Path: "/srv/kept", ContentWO: new(field.Content("x"))},
			kinds.File{Path: "/srv/copy", Content: new(field.Content("x")), MaxMode: new(schemas.Mode(0o660))},
			kinds.File{Path: "/etc/cron.d/file", Content: new(field.Content("#\n"))},
			kinds.Line{Path: "/etc/cron.d/line", Line: "#", Create: true},
		)
		r.Prints("cd /srv; echo $(stat -Lc %a usual link secret large given kept copy /etc/cron.d/file /etc/cron.d/line)", "644 644 600 600 604 644 640 600 600\n")

		for name, public := range map[string]bool{"usual": true, "link": false, "secret": false, "given": false, "missing": false} {
			result := r.Observe(kinds.File{Path: field.FilePath("/srv/" + name), Report: kinds.FileReport{Readers: true}})
			if got := rig.Before[kinds.FileState](r, result).Public; got != public {
				r.T.Errorf("%s: public is %v", name, got)
			}
		}
	})
}

// The cp of coreutils 9.7 leaves an inherited ACL in place. That of the lab is older, so a script stands in for it.
const cpThatKeepsACLs = `#!/bin/sh
case $* in *--preserve=all*) ;; *) exec /usr/bin/old-cp "$@" ;; esac
shift 3
case $(ls -l "$1") in ??????????+*) exec /usr/bin/old-cp --attributes-only --preserve=all "$@" ;; esac
: >>"$2" && chmod --reference="$1" "$2"
`

func TestAReplacedFileGainsNoACL(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	r.Prints(`cd /srv; for f in bare granted; do echo old >$f; chmod 640 $f; done; echo old >setuid; chmod 4750 setuid
		setfacl -m u:careful:r granted; setfacl -d -m u:plain:rw .; cp /usr/bin/getfacl /usr/bin/list-acls; list-acls * >/tmp/before`, "")
	r.Must(r.Host.WriteFile("/tmp/cp", []byte(cpThatKeepsACLs), 0o755))
	for _, change := range []string{
		"mv /usr/bin/cp /usr/bin/old-cp; ln -s /bin/busybox /usr/bin/cp",
		"mv /tmp/cp /usr/bin/cp",
		"rm /usr/bin/setfacl /usr/bin/getfacl",
	} {
		r.Prints(change, "")
		r.Changes(
			kinds.File{Path: "/srv/bare", Content: new(field.Content(change))},
			kinds.File{Path: "/srv/granted", Content: new(field.Content(change))},
			kinds.Line{Path: "/srv/setuid", Line: kinds.LineText(change)},
		)
		r.Prints("cd /srv; list-acls * | diff /tmp/before -", "")
	}
}

func TestLongPaths(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		dir := "/srv" + strings.Repeat("/"+strings.Repeat("d", 199), 20)
		r.Prints("mkdir -p "+dir, "")
		pathOf := func(length int) string { return dir + "/" + strings.Repeat("e", length-len(dir+"//file")) + "/file" }
		const limit = 4043
		longest := kinds.File{Path: field.FilePath(pathOf(limit)), Content: new(field.Content("old")), ParentOptions: kinds.ParentOptions{Parents: true}}
		r.Changes(longest)
		longest.Content, longest.ValidateWith = new(field.Content("new")), "test -s %s"
		r.Changes(longest)

		for _, length := range []int{limit + 1, schemas.MaxPath} {
			tooLong := pathOf(length)
			r.Prints("mkdir "+strings.TrimSuffix(tooLong, "/file"), "")
			for _, spec := range []schemas.Spec{
				kinds.File{Path: field.FilePath(tooLong), Content: new(field.Content("x"))},
				kinds.Line{Path: field.FilePath(tooLong), Line: "x", Create: true},
				kinds.Link{Path: field.FilePath(tooLong), Target: "x"},
			} {
				r.Refuses(spec, "the limit for writing a file of this name is 4043")
			}
			r.Changes(kinds.Dir{Path: field.Path(tooLong)})
			r.Changes(kinds.Dir{Path: field.Path(tooLong), Ensure: schemas.Absent})
		}
	})
}

func TestSymbolicModesStartFromTheUsualOnes(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, flavor lab.Flavor) {
		file := func(path field.FilePath, mode schemas.ModeChange) kinds.File {
			return kinds.File{Path: path, Content: new(field.Content("x")), Ownership: kinds.Ownership{Mode: mode}}
		}
		r.Prints("cd /srv; mkdir -m 2775 team; mkdir -m 711 site; echo old >old; chmod 604 old; echo old >site/hidden; chmod 600 site/hidden", "")
		checked := file("/srv/checked", "u+x")
		checked.ValidateWith = "test -x %s"
		r.Changes(
			file("/srv/new", "o="), file("/srv/old", "g+w"), checked,
			kinds.File{Path: "/srv/secret", ContentWO: new(field.Content("x")), Ownership: kinds.Ownership{Mode: "g+r"}},
			kinds.Dir{Path: "/srv/team/dir", Ownership: kinds.Ownership{Mode: "g+w,o="}},
			kinds.Dir{
				Path: "/srv/site", Ownership: kinds.Ownership{Mode: "a+X,g+s"}, Tree: treeOf(r.T, map[string]string{"hidden": "1", "sub/f": "2"}),
				EntryModes: kinds.EntryModes{FileMode: "g+w", DirMode: "o-r"},
			},
		)
		r.Prints("cd /srv; echo $(stat -c %a new old checked secret team/dir site site/hidden site/sub/f site/sub)", "640 624 744 640 2770 2711 620 664 751\n")
		r.Prints("chmod 400 /srv/new", "")
		r.ExpectStatus(r.Converge(file("/srv/new", "o=")), schemas.Unchanged)
		if flavor != lab.BusyBox {
			r.Prints("mkdir /srv/acl; setfacl -d -m g::rw,o::- /srv/acl", "")
			r.Changes(file("/srv/acl/f", "u+x"))
			r.Prints("stat -c %a /srv/acl/f", "760\n")
		}
	})
}

func TestACopyIsNoMoreOpenThanItsSource(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		r.Prints(`cd /srv; mkdir -m 700 closed; mkdir copy; for f in open ours theirs closed/f private copy/old; do echo $f >$f; done
			chmod 640 ours theirs; chgrp adm theirs; chmod 600 private; mkfifo pipe; head -c 17000000 /dev/zero >large`, "")
		copyOf := func(source, name field.FilePath, mode schemas.ModeChange) kinds.File {
			return kinds.File{Path: "/srv/copy/" + name, RemoteSource: "/srv/" + source, Ownership: kinds.Ownership{Mode: mode}}
		}
		r.Changes(
			copyOf("open", "1", ""), copyOf("ours", "2", ""), copyOf("theirs", "3", ""), copyOf("closed/f", "4", ""),
			copyOf("private", "5", "g+r"), copyOf("private", "6", "0644"), copyOf("private", "old", ""), copyOf("large", "x", ""),
		)
		r.Prints("cd /srv/copy; cmp x ../large; echo $(stat -c %a *) $(cat 4 old)", "644 640 600 600 640 644 600 644 closed/f private\n")

		// Files are hashed together, whatever their names.
		r.Changes(copyOf("open", "a\nb", ""), copyOf("ours", `a\b`, ""), copyOf("theirs", "a *", ""), copyOf("private", "az", ""))
		r.Prints("cd /srv/copy; echo $(cat a*b 'a *' az | sort)", "open ours private theirs\n")

		r.Refuses(copyOf("typo", "old", ""), "remote_source /srv/typo: does not exist")
		r.Refuses(copyOf("pipe", "old", ""), "is a device, socket or pipe")
		refused := copyOf("open", "old", "")
		refused.ValidateWith = "grep -q private %s"
		r.Refuses(refused, "validate refused")
		r.Prints("cat /srv/copy/old", "private\n")
	})
}
