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

func TestEnforcedOwnershipStaysInItsTree(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, flavor lab.Flavor) {
		spec := kinds.Dir{
			Path: "/srv/app", Ownership: kinds.Ownership{Owner: "plain", Group: "adm"}, EnforceOwnership: true,
			EntryModes: kinds.EntryModes{FileMode: "g+w,o=", DirMode: "0750"}, Exclude: kinds.PathPatterns{"*.key"},
		}
		const outside = "cd /srv; echo $(stat -c '%a %u' outside outside/f app/mount app/mount/f app/tls.key)"
		const untouched = "755 0 644 0 755 0 644 0 644 0\n"
		r.Prints(`cd /srv; mkdir -p outside app/sub app/mount; mount -t tmpfs -o mode=755 none app/mount; touch outside/f
			cd app; touch mount/f tls.key run one "sub/-r \$(x) '
*"; chmod 4755 run; ln one sub/two; mkfifo pipe; ln -s ../outside dir; ln -s ../outside/f file; ln -s nowhere dangling`, "")
		r.Changes(spec)
		r.Prints("cd /srv/app; echo $(stat -c %a run one sub sub/-r* pipe; stat -c %U:%G run one sub/* pipe dir file dangling | uniq; stat -c %h one; ls -A)",
			"770 660 750 660 644 plain:adm 2 dangling dir file mount one pipe run sub tls.key\n")
		r.Prints(outside, untouched)

		r.Prints("cd /srv; ln outside/f app/hard; touch app/new", "")
		r.Refuses(spec, `has left alone "hard"`)
		r.Prints("cd /srv; rm app/hard; stat -c %U app/new", "plain\n")

		// Only root's links may lead to the directory.
		r.Prints("cd /srv; ln -s app current", "")
		spec.Path = "/srv/current"
		r.ExpectStatus(r.Observe(spec), schemas.Unchanged)
		spec.Path = "/srv/current/dir"
		r.Refuses(spec, `does not follow the link "/srv/app/dir"`)
		r.Prints(outside, untouched)
		if flavor == lab.BusyBox { // Its shell has its own ln.
			return
		}

		// A file becomes a link after the look, and just before the change.
		r.Prints(`ln=$(command -v ln); mkdir /tmp/real; cp -L $ln /tmp/real/ln; rm $ln; chmod 644 /srv/app/new
			printf '#!/bin/sh\nrm /srv/app/new; /tmp/real/ln -s ../outside/f /srv/app/new; exec /tmp/real/ln "$@"\n' >$ln; chmod 755 $ln`, "")
		spec.Path = "/srv/app"
		r.Changes(spec) // At its second attempt.
		r.Prints("readlink /srv/app/new", "../outside/f\n")
		r.Prints(outside, untouched)
	})
}

func TestEnforcedOwnershipBesideATree(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		r.Prints("mkdir -p /srv/site/cache; touch /srv/site/cache/f; chmod 777 /srv/site/cache/f; chown -R plain /srv/site", "")
		spec := kinds.Dir{Path: "/srv/site", Tree: treeOf(r.T, map[string]string{"index": "1"}), EnforceOwnership: true}
		spec.EntryModes = kinds.EntryModes{FileMode: "0640", DirMode: "0710"}
		r.As("plain").Changes(spec)
		r.Prints("cd /srv/site; echo $(stat -c %a index cache cache/f)", "640 710 640\n")
		spec.Owner = "ghost"
		r.Refuses(spec, "no user named")
		spec.Owner, spec.UID = "", new(field.ID(4242))
		r.Changes(spec)
		r.Prints("find /srv/site ! -user 4242", "")
	})
}

func TestSearchingADirectory(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		r.Prints(`cd /srv; mkdir -m 700 sub; touch .hidden a.log; head -c 1024 /dev/zero >b.gz; head -c 1025 /dev/zero >sub/c.log; ln -s sub link
			touch -t 202001010000 a.log sub/c.log`, "")
		for want, selection := range map[string]kinds.Selection{
			".hidden a.log b.gz link sub sub/c.log": {Recursive: true},
			"a.log b.gz":                            {Patterns: []kinds.NamePattern{"*.log", "*.gz"}},
			"link":                                  {Type: "link"},
			"a.log sub/c.log":                       {Recursive: true, OlderThan: "30d"},
			"sub/c.log":                             {Recursive: true, LargerThan: "1K"},
			"":                                      {Type: "directory", Patterns: []kinds.NamePattern{"$(x)"}},
		} {
			found := rig.Before[kinds.DirState](r, r.Observe(kinds.Dir{Path: "/srv", Report: kinds.DirReport{Entries: true}, Selection: selection}))
			if strings.Join(found.Entries, " ") != want || found.Entries == nil {
				r.T.Errorf("%+v finds %q", selection, found.Entries)
			}
		}
		all := kinds.Dir{Path: "/srv", Report: kinds.DirReport{Entries: true}, Selection: kinds.Selection{Recursive: true}}
		r.ExpectFailure(r.As("plain").Observe(all), schemas.CodePermission)
		r.Prints("cd /srv; long=$(printf %0250d 0); for _ in $(seq 15); do mkdir $long; cd $long; done; seq 1200 | xargs touch", "")
		r.ExpectFailure(r.Observe(all), schemas.CodeTooLarge)
	})
}
