package worker_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/tree"
)

// treeOf lists files by name and content. Its pack has only those that are sent.
func treeOf(t *testing.T, files map[string]string, sent ...string) schemas.Tree {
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
	return schemas.Tree{Record: "test", SHA256: all.Manifest().Digest(), Manifest: all.Manifest().Encode(), Pack: pack.Bytes()}
}

func TestTreeNeedsOnlyWhatChanged(t *testing.T) {
	onEachFlavor(t, func(b site, _ lab.Flavor) {
		const odd = "-r $(touch pwned) '\n*"
		files := map[string]string{"same": "1", "turns": "2", "was/dir": "3", odd: "4"}
		b.changes(schemas.Dir{Path: "/srv/site", Tree: treeOf(b.t, files)})
		b.prints("cd /srv/site; cat ./-r*; stat -c %i same >../inode", "4")

		// A pack that lacks a file changes nothing.
		files = map[string]string{"same": "1", "turns/dir": "5", "was": "6"}
		if result := b.one(converge(schemas.Dir{Path: "/srv/site", Tree: treeOf(b.t, files, "was")}, b.root)); result.Failure == nil {
			b.t.Error("it did without turns/dir")
		}
		b.prints("cd /srv/site; cat turns was/dir", "23")

		b.changes(schemas.Dir{Path: "/srv/site", Tree: treeOf(b.t, files, "turns/dir", "was")})
		b.prints("cd /srv/site; cat same turns/dir was; ls -A; stat -c %i same | cmp - ../inode", "156same\nturns\nwas\n")
	})
}

func TestTreeFollowsNoLink(t *testing.T) {
	onEachFlavor(t, func(b site, _ lab.Flavor) {
		b.prints("cd /srv; mkdir site outside; echo kept >outside/f; ln -s ../outside site/d; ln -s ../outside/f site/f; ln -s ../outside site/extra", "")
		spec := schemas.Dir{Path: "/srv/site", Tree: treeOf(b.t, map[string]string{"d/f": "1", "f": "2"})}
		b.refuses(spec, "the host has a link or file of its own there")
		spec.Purge = true
		b.changes(spec)
		b.prints("cd /srv; cat site/d/f site/f outside/f; find site -type l", "12kept\n")

		// Nor one that takes the place of a directory later.
		b.prints("cd /srv; rm -r site/d; ln -s ../outside site/d", "")
		b.changes(schemas.Archive{Path: spec.Path, Tree: schemas.Tree{Record: spec.Record, Withdraw: schemas.WithdrawAll}})
		b.prints("cd /srv; cat outside/f; ls site", "kept\nd\n")
	})
}

func TestRemoteArchives(t *testing.T) {
	t.Parallel()
	b := newSite(t, lab.Debian)
	b.prints(`cd /srv; mkdir top; echo text >top/f; tar -cf good.tar top; tar -cPf bad.tar top/f ../etc/issue
python3 -c 'import shutil; [shutil.make_archive("good", format, ".", "top") for format in ("zip", "gztar", "bztar", "xztar")]'`, "")
	for _, format := range []string{"tar", "zip", "tar.gz", "tar.bz2", "tar.xz"} {
		b.changes(schemas.Archive{Path: "/opt/" + format, RemoteSource: "/srv/good." + format, StripComponents: 1, Tree: schemas.Tree{Record: "test"}})
		b.prints("cat /opt/"+format+"/*", "text\n")
	}
	b.refuses(schemas.Archive{Path: "/opt/bad", RemoteSource: "/srv/bad.tar", Tree: schemas.Tree{Record: "test"}}, "would land outside")
	b.prints("test ! -e /opt/bad; test ! -e /opt/etc", "")
}
