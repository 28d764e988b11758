package pkg_test

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/pkg"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func purged(names ...string) kinds.Pkg {
	return kinds.Pkg{Names: names, Ensure: schemas.Absent, Purge: true}
}

func (s *stage) hasRecommends() bool {
	return s.manager == kinds.Apt || s.manager == kinds.Dnf || s.manager == kinds.Zypper
}

// takesRecommendsAsAsked leaves opt-bare installed.
func (s *stage) takesRecommendsAsAsked() {
	bare, full := s.sample("opt-bare", "1.0"), s.sample("opt-full", "1.0")
	bare.Recommends, full.Recommends = []string{"opt-spare"}, []string{"opt-extra"}
	s.publish(bare, full, s.sample("opt-spare", "1.0"), s.sample("opt-extra", "1.0"))
	s.converge(kinds.Pkg{Names: []string{"opt-bare"}, Recommends: new(false)})
	s.has("opt-spare", "none")
	with := kinds.Pkg{Names: []string{"opt-full"}, Recommends: new(true)}
	if !s.hasRecommends() {
		s.fails(with, schemas.CodeUnsupported, "cannot honour recommends = true")
		return
	}
	s.arrange(`echo 'APT::Install-Recommends "false";' >/etc/apt/apt.conf.d/99bare
[ ! -d /etc/dnf ] || printf '[main]\ninstall_weak_deps=False\n' >>/etc/dnf/dnf.conf
[ ! -d /etc/zypp ] || printf '[main]\nsolver.onlyRequires=true\n' >>/etc/zypp/zypp.conf`)
	s.converge(with)
	s.has("opt-extra", "1.0")
}

func (s *stage) followsTheLatest() {
	latest := kinds.Pkg{Names: []string{"opt-bare"}, Latest: true}
	s.publish(s.sample("opt-bare", "2.0"))
	s.drifts(latest, schemas.Driftf("opt-bare %s -> %s", s.whole("1.0"), s.whole("2.0")))
	if s.manager == kinds.Apt {
		s.fails(kinds.Pkg{Names: latest.Names, Latest: true, Constraint: "< 1:2"}, schemas.CodeRejected, "would install opt-bare "+s.whole("2.0"))
	}
	s.converge(latest)
	s.has("opt-bare", "2.0")
	if s.manager == kinds.Apk {
		s.expect("grep opt-bare /etc/apk/world", "opt-bare\n")
		s.converge(at("opt-bare", "1.0"))
		latest.Unpin = latest.Names
		s.converge(latest)
		s.has("opt-bare", "2.0")
	}
}

// putFile builds a package that no source offers, as /srv/download.
func (s *stage) putFile(p packages.Package) {
	p.Repository = "loose"
	s.publish(p)
	s.arrange(`dir=` + packages.Dir(s.format, "loose") + `
file=$(find $dir -type f -name '` + p.Name + `*' ! -name '*.entry' ! -name '*.sig')
mv "$file" /srv/download; [ ! -e "$file.sig" ] || mv "$file.sig" /srv/download.sig
rm -rf $dir /etc/apt/sources.list.d/lab-loose.list /etc/yum.repos.d/lab-loose.repo /etc/zypp/repos.d/lab-loose.repo
[ ! -e /etc/apk/repositories ] || sed -i /loose/d /etc/apk/repositories
[ ! -e /etc/pacman.conf ] || sed -i /loose/d /etc/pacman.conf`)
}

// installsAFile leaves opt-app installed, with opt-lib as its dependency.
func (s *stage) installsAFile() {
	spec := kinds.Pkg{RemoteSource: "/srv/download"}
	s.fails(spec, schemas.CodeNotFound, "has no file /srv/download")
	s.arrange("echo '<html>' >/srv/download")
	s.drifts(spec, kinds.DriftUnreadFile)
	s.fails(spec, schemas.CodeInvalid, "download is no package file")

	s.publish(s.sample("opt-lib", "1.0"))
	s.putFile(s.needing("opt-app", "2.0", "opt-lib"))
	s.fails(kinds.Pkg{RemoteSource: spec.RemoteSource, Names: []string{"other"}}, schemas.CodeInvalid, "holds the package opt-app")
	s.converge(spec)
	s.has("opt-lib", "1.0")

	older := s.needing("opt-app", "1.0", "opt-lib")
	older.Conflicts = []string{"opt-bare"}
	s.putFile(older)
	s.drifts(spec, schemas.Drift("opt-app at "+s.whole("2.0")))
	s.fails(spec, schemas.CodeHost, "remove opt-bare;")
	s.converge(allowing(spec, "opt-bare"))
	s.has("opt-app", "1.0")

	spec.Holds = s.drifts(spec).File
	s.arrange("rm /srv/download")
	s.drifts(spec)
}

func (s *stage) purgesOnlyWhatWasNamed() {
	s.arrange("echo edited | tee /etc/opt-lib.conf >/etc/opt-app.conf")
	s.converge(kinds.Pkg{Names: []string{"opt-lib"}, Mark: true})
	s.converge(allowing(purged("opt-lib"), "opt-app"))
	s.expect("cat /etc/opt-lib.conf*", "")
	s.expect("cat /etc/opt-app.conf*", "edited\n")
	if s.manager == kinds.Apt {
		s.drifts(absent("opt-app"))
		s.drifts(purged("opt-app"), "opt-app not purged")
		s.converge(purged("opt-app"))
		s.expect("cat /etc/opt-app.conf*", "")
	}
}

// refusesAFileOfAStranger is for the managers that check a file's signature unless they are told not to.
func (s *stage) refusesAFileOfAStranger() {
	s.arrange("gpgconf --homedir /srv/packages/gnupg --kill all; mv /srv/packages/gnupg " + packages.Key + " /srv")
	s.putFile(s.sample("opt-strange", "1.0"))
	s.arrange(`key=$(gpg --with-colons --show-keys ` + packages.Key + ` | awk -F: '$1 == "fpr" { print $10 }')
if [ -e /var/lib/pacman/sync ]; then pacman-key --delete $key; else rpm -e gpg-pubkey-$(echo $key | cut -c33- | tr A-F a-f); fi
gpgconf --homedir /srv/packages/gnupg --kill all; rm -r /srv/packages/gnupg; mv /srv/gnupg /srv/key.asc /srv/packages`)
	s.fails(kinds.Pkg{RemoteSource: "/srv/download"}, schemas.CodeHost, "key")
	s.has("opt-strange", "none")
}

// uploadsTheSignatureToo is for pacman, which takes no file without one on these hosts.
func (s *stage) uploadsTheSignatureToo() {
	s.putFile(s.sample("opt-sent", "1.0"))
	content := s.exchange("root", "cat /srv/download").Stdout
	job := jobs.Job{Host: s, Attachment: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }}
	spec := kinds.Pkg{Manager: s.manager, Upload: kinds.PkgUpload{FileName: "sent.pkg.tar", SHA256: schemas.Digest(nil)}}
	expectRefusal := func(words string) {
		_, err := pkg.Pkg.Do(s.t.Context(), job, schemas.Converge, spec)
		if err == nil || !strings.Contains(err.Error()+schemas.AsFailure(err).Detail, words) {
			s.t.Fatalf("got %#v, want %q", err, words)
		}
	}
	expectRefusal("not what was planned")
	spec.Upload.SHA256 = schemas.Digest(content)
	expectRefusal("signature")
	spec.Upload.Signature = s.exchange("root", "cat /srv/download.sig").Stdout
	_, err := pkg.Pkg.Do(s.t.Context(), job, schemas.Converge, spec)
	must(s.t, err)
	s.has("opt-sent", "1.0")
}

func TestLooksForTheLatestShareARefresh(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	publishTwoVersions(packages.Deb, "tool")(r)
	// The first refresh lasts until the other two wait for it.
	r.Prints(`echo 'APT::Update::Pre-Invoke { "printf . >>/tmp/refreshes; [ -e /tmp/met ] || until [ $(pgrep -cx flock) = 2 ]; do sleep 0.1; done; touch /tmp/met"; };' >/etc/apt/apt.conf.d/count`, "")
	latest := func(name string) kinds.Pkg { return kinds.Pkg{Names: []string{name}, Latest: true} }
	var looks sync.WaitGroup
	for _, name := range []string{"tool", "bash", "dpkg"} {
		looks.Go(func() { r.Observe(latest(name)) })
	}
	looks.Wait()
	r.Prints("cat /tmp/refreshes", ".")
	r.Changes(latest("tool"))
	r.Prints("cat /tmp/refreshes /srv/deb-tool", "..2\n")

	// Neither a lack of rights nor a broken source stops a plan, and neither passes for up to date.
	r.Prints("echo 'deb [trusted=yes] copy:/nowhere ./' >/etc/apt/sources.list.d/broken.list", "")
	for _, login := range []rig.Rig{r, r.As("plain")} {
		if result := login.Observe(latest("tool")); result.Failure != nil || schemas.JoinDrift(result.Drift, ",") != "index not refreshed" {
			t.Errorf("got the drift %q and %#v", result.Drift, result.Failure)
		}
	}
	r.Refuses(latest("tool"), "cannot refresh the index")
	r.As("plain").Refuses(latest("tool"), "set sudo = true")
}
