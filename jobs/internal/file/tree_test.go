package file_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/tree"
)

// treeOf lists files by name and content. Its pack has only those that are sent.
func treeOf(t testing.TB, files map[string]string, sent ...string) kinds.Tree {
	var all, packed tree.Builder
	for name, content := range files {
		entry := tree.Entry{Name: name, Type: schemas.Regular, Mode: tree.PlainMode, Size: int64(len(content)), SHA256: schemas.Digest([]byte(content))}
		must(t, all.Add(entry))
		if sent == nil || slices.Contains(sent, name) {
			must(t, packed.Add(entry))
		}
	}
	pack := bytes.NewBuffer([]byte{})
	must(t, tree.WritePack(pack, func(offer func(string, tree.Opener) error) error {
		for _, content := range files {
			must(t, offer(schemas.Digest([]byte(content)), tree.Opened(strings.NewReader(content))))
		}
		return nil
	}, packed.Manifest()))
	return kinds.Tree{Record: "test", SHA256: all.Manifest().Digest(), Manifest: all.Manifest().Encode(), Pack: pack.Bytes()}
}

func TestTreeNeedsOnlyWhatChanged(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		const odd = "-r $(touch pwned) '\n*"
		files := map[string]string{"same": "1", "turns": "2", "was/dir": "3", odd: "4"}
		r.Changes(kinds.Dir{Path: "/srv/site", Tree: treeOf(r.T, files)})
		r.Prints("cd /srv/site; cat ./-r*; stat -c %i same >../inode", "4")

		// A pack that lacks a file changes nothing.
		files = map[string]string{"same": "1", "turns/dir": "5", "was": "6"}
		if result := r.Converge(kinds.Dir{Path: "/srv/site", Tree: treeOf(r.T, files, "was")}); result.Failure == nil {
			r.T.Error("it did without turns/dir")
		}
		r.Prints("cd /srv/site; cat turns was/dir", "23")

		r.Changes(kinds.Dir{Path: "/srv/site", Tree: treeOf(r.T, files, "turns/dir", "was")})
		r.Prints("cd /srv/site; cat same turns/dir was; ls -A; stat -c %i same | cmp - ../inode", "156same\nturns\nwas\n")
	})
}

func TestTreeFollowsNoLink(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		r.Prints("cd /srv; mkdir site outside; echo kept >outside/f; ln -s ../outside site/d; ln -s ../outside/f site/f; ln -s ../outside site/extra", "")
		spec := kinds.Dir{Path: "/srv/site", Tree: treeOf(r.T, map[string]string{"d/f": "1", "f": "2"})}
		r.Refuses(spec, "the host has a link or file of its own there")
		spec.Purge = true
		r.Changes(spec)
		r.Prints("cd /srv; cat site/d/f site/f outside/f; find site -type l", "12kept\n")

		// Nor one that takes the place of a directory later.
		r.Prints("cd /srv; rm -r site/d; ln -s ../outside site/d", "")
		r.Changes(kinds.Archive{Path: spec.Path, Tree: kinds.Tree{Record: spec.Record, Withdraw: kinds.WithdrawAll}})
		r.Prints("cd /srv; cat outside/f; ls site", "kept\nd\n")
	})
}

func TestRemoteArchives(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	r.Prints(`cd /srv; mkdir top; echo text >top/f; tar -cf good.tar top; tar -cPf bad.tar top/f ../etc/issue
python3 -c 'import shutil; [shutil.make_archive("good", format, ".", "top") for format in ("zip", "gztar", "bztar", "xztar")]'`, "")
	for _, format := range []string{"tar", "zip", "tar.gz", "tar.bz2", "tar.xz"} {
		r.Changes(kinds.Archive{Path: field.Path("/opt/" + format), RemoteSource: field.FilePath("/srv/good." + format), StripComponents: 1, Tree: kinds.Tree{Record: "test"}})
		r.Prints("cat /opt/"+format+"/*", "text\n")
	}
	r.Refuses(kinds.Archive{Path: "/opt/bad", RemoteSource: "/srv/bad.tar", Tree: kinds.Tree{Record: "test"}}, "would land outside")
	r.Prints("test ! -e /opt/bad; test ! -e /opt/etc", "")
}

func TestTreeOpensNothingThatTheHostHides(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, flavor lab.Flavor) {
		const modes = "cd /srv/site; stat -c '%n %a' other same ours"
		r.Prints("mkdir -p /srv/site/sub; cd /srv/site; printf 1 >same; echo old >other; chmod 600 same; chmod 640 other", "")
		files := map[string]string{"same": "1", "other": "2", "ours": "3", "sub/f": "4"}
		r.Changes(kinds.Dir{Path: "/srv/site", Tree: treeOf(r.T, files)})
		r.Prints(modes+"; chmod 600 ours", "other 640\nsame 600\nours 644\n")
		files["same"], files["ours"] = "5", "6"
		spec := kinds.Dir{Path: "/srv/site", Tree: treeOf(r.T, files)}
		r.Changes(spec)
		r.Prints(modes, "other 640\nsame 600\nours 600\n")

		// Nor does a replay.
		spec.KeptModes = rig.Before[kinds.DirState](r, r.Observe(spec)).KeptModes
		r.Prints("cd /srv/site; rm same other ours", "")
		r.Changes(spec)
		r.Prints(modes, "other 640\nsame 600\nours 600\n")
		spec.FileMode = "0644"
		r.Changes(spec)
		r.Prints(modes, "other 644\nsame 644\nours 644\n")
		if flavor == lab.BusyBox {
			return
		}

		// A replaced file keeps its ACL or its lack of one, and a new one gets that of its own directory.
		r.Prints("cd /srv/site; chmod 640 same other; setfacl -m u:careful:r,g::- other; setfacl -d -m u:plain:r .; mkdir own; setfacl -d -m u:deploy:r own", "")
		files["same"], files["other"], files["new"], files["sub/new"], files["own/new"] = "7", "8", "9", "10", "11"
		r.Changes(kinds.Dir{Path: "/srv/site", Tree: treeOf(r.T, files)})
		r.Prints("cd /srv/site; getfacl -sE same other new sub/new own/new | grep -E 'file|user:[a-z]|group::-' | xargs",
			"# file: other user:careful:r-- group::--- # file: new user:plain:r-- # file: own/new user:deploy:r-- user:plain:r--\n")
	})
}

func TestArchiveUnpacksAsWithTar(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		r.Prints(`set -e; export TZ=UTC0 PATH=$PATH:/usr/lib/lab; mkdir -p /usr/local/share/man /srv/top/man/man1 /srv/top/spool /srv/top/share; ln -sfn share/man /usr/local/man
			cd /srv/top; echo 1 | tee source generated run >man/man1/page; yes | head -c 300000 | tee large >twin; chmod 2775 spool; chmod 4777 run
			touch -t 202001010000 *; tar -cf ../app.tar *`, "")
		spec := kinds.Archive{Path: "/usr/local", RemoteSource: "/srv/app.tar", UID: new(field.ID(4242)), Tree: kinds.Tree{Record: "test"}}
		r.Changes(spec)
		r.Prints("cd /usr/local; readlink man; cat share/man/man1/page; stat -c '%a %u' spool run share share/man; stat -c %Y source large twin | uniq",
			"share/man\n1\n2775 4242\n775 4242\n755 0\n755 0\n1577836800\n")

		// A time alone is no drift, but the next release sets them all.
		r.Prints("touch /usr/local/source", "")
		r.ExpectStatus(r.Converge(spec), schemas.Unchanged)
		r.Prints(`set -e; export TZ=UTC0 PATH=$PATH:/usr/lib/lab; cd /srv/top; echo 2 >source; touch -t 202101010000 source; touch -t 202101010001 generated; tar -cf ../app.tar *`, "")
		r.Changes(spec)
		r.Prints("cd /usr/local; stat -c %Y source generated", "1609459200\n1609459260\n")

		r.Changes(kinds.Archive{Path: spec.Path, Tree: kinds.Tree{Record: spec.Record, Withdraw: kinds.WithdrawCreated}})
		r.Prints("cd /usr/local; readlink man; ls share/man; test ! -e spool", "share/man\n")

		// Another account's link is not followed.
		r.Prints("chown -h plain /usr/local/man", "")
		r.Refuses(spec, "the host has a link or file of its own there")
	})
}

func TestTreeAtTheLimitOfAPath(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		longest := strings.Repeat(strings.Repeat("d", 199)+"/", 19)
		longest += strings.Repeat("f", kinds.MaxTreePath-len("/srv/site/"+longest))
		for _, content := range []string{"1", "2"} {
			r.Changes(kinds.Dir{Path: "/srv/site", Tree: treeOf(r.T, map[string]string{longest: content})})
			r.Prints("cat /srv/site/"+longest, content)
		}
		tooLong := longest + "/" + strings.Repeat("f", schemas.MaxPath-kinds.MaxTreePath-1)
		r.Refuses(kinds.Dir{Path: "/srv/site", Tree: treeOf(r.T, map[string]string{tooLong: "3"})}, "4095 bytes long; the limit for a path in a tree is 4000")
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
