package pkg

import (
	"flag"
	"maps"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
)

func init() {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
}

func fileOf(name, text string) jobs.Config {
	return jobs.Config{Name: name, Entry: jobs.Entry{Content: []byte(text)}}
}

func TestRepositoriesAsPeopleWriteThem(t *testing.T) {
	vendor := kinds.PkgSource{
		URL: "https://h/apt", SigningKey: "/k.gpg", Suites: []string{"a", "b"}, Components: []string{"main", "extra"},
		Options: map[string]string{"architectures": "amd64 arm64"},
	}
	for _, c := range []struct {
		manager    kinds.PkgManager
		file, text string
		want       kinds.PkgSource
	}{
		{kinds.Apt, "v.list", "# vendor\n\ndeb [ arch=amd64,arm64 signed-by=/k.gpg ] https://h/apt a main  extra # why\n" +
			"deb\t[signed-by=/k.gpg arch=amd64,arm64] https://h/apt b main extra\n#deb-src https://h/apt a main\n", vendor},
		{kinds.Apt, "v.sources", "\ntypes: deb\nURIS:https://h/apt\n# why\nSuites: a\n b\nComponents: main extra\n" +
			"Architectures: amd64 arm64\nEnabled: yes\nSigned-By: /k.gpg\n\n", vendor},
		{kinds.Apt, "v.sources", "Types: deb\nURIs: copy:/r\nSuites: ./\nSigned-By:\n -----BEGIN K-----\n .\n abc\n -----END K-----\n", kinds.PkgSource{
			URL: "copy:/r", SigningKey: "-----BEGIN K-----\n\nabc\n-----END K-----\n", Suites: []string{"./"}, Components: []string{}, Options: map[string]string{},
		}},
		{kinds.Dnf, "v.repo", "[other]\nbaseurl=x\n[v]\nName = The vendor\n; why\nbaseurl = https://h/$basearch\nenabled=1\ngpgcheck=1\ngpgkey=file:///k\n\n[last]\n", kinds.PkgSource{
			URL: "https://h/$basearch", SigningKey: "/k", Options: map[string]string{"name": "The vendor"},
		}},
		{kinds.Pacman, "pacman.conf", "[options]\nColor\n\n[v]\n#Server = old\nSigLevel=Optional TrustAll\n  Server =  https://h/$arch\n\n#[testing]\n", kinds.PkgSource{
			URL: "https://h/$arch", Options: map[string]string{"siglevel": "Optional TrustAll"},
		}},
		{kinds.Apk, "repositories", "https://h/main\n# tfsystem[v] /etc/apk/keys/k\n@edge https://h/v\n", kinds.PkgSource{
			URL: "https://h/v", SigningKey: "/etc/apk/keys/k", Options: map[string]string{"tag": "edge"},
		}},
	} {
		for _, text := range []string{c.text, strings.ReplaceAll(c.text, "\n", "\r\n"), strings.TrimSpace(c.text)} {
			entry, err := managers[c.manager].driver.(repoManager).readRepo(fileOf(c.file, text), "v")
			if err != nil || entry == nil {
				t.Fatalf("%q: %v, %v", text, entry, err)
			}
			if got := entry.Plain("v", c.manager); !reflect.DeepEqual(got, c.want) {
				t.Errorf("%q:\n got %#v\nwant %#v", text, got, c.want)
			}
		}
	}
}

func TestAFileOfSeveralRepositoriesIsRefused(t *testing.T) {
	for _, text := range []string{"deb https://a s c\ndeb https://b s c\n", "deb https://a s c\ndeb-src https://a t c\n", "nonsense\n"} {
		if _, err := (apt{}).readRepo(fileOf("v.list", text), "v"); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestAWrittenRepositoryReadsBack(t *testing.T) {
	neighbours := map[kinds.PkgManager]string{kinds.Dnf: "# top\n[other]\nenabled=0\n", kinds.Apk: "https://h/main\n", kinds.Pacman: "[options]\nColor\n"}
	word := rapid.StringMatching(`[a-z$=:\[\]"'é-]{1,8}`)
	rapid.Check(t, func(t *rapid.T) {
		manager := rapid.SampledFrom([]kinds.PkgManager{kinds.Apt, kinds.Dnf, kinds.Apk, kinds.Zypper, kinds.Pacman}).Draw(t, "manager")
		spec := kinds.PkgRepo{Name: "v", PkgSource: kinds.PkgSource{
			URL: kinds.RepoURL("https://" + word.Draw(t, "url")), SigningKey: kinds.RepoKey(rapid.SampledFrom([]string{"", "/k"}).Draw(t, "key")),
			Suites: rapid.SliceOfNDistinct(word, 1, 3, rapid.ID).Draw(t, "suites"), Components: rapid.SliceOfN(word, 1, 3).Draw(t, "components"),
			Options: map[string]string{"Tag": word.Draw(t, "tag")},
		}}
		if manager != kinds.Apk {
			maps.Copy(spec.Options, rapid.MapOf(rapid.SampledFrom([]string{"name", "enabled", "gpgcheck"}), rapid.StringMatching(`[ a#;1]{0,5}`)).Draw(t, "options"))
		}
		keeper := managers[manager].driver.(repoManager)
		text := keeper.writeRepo(neighbours[manager], "v", &repoEntry{PkgSource: spec.Plain("v", manager)})
		entry, err := keeper.readRepo(fileOf(keeper.repoFiles("v")[0], text), "v")
		if err != nil || entry == nil {
			t.Fatalf("%q: %v, %v", text, entry, err)
		}
		if drift := spec.Drift(kinds.PkgRepoState{Manager: manager, Exists: true, PkgSource: entry.Plain("v", manager)}); drift != nil {
			t.Fatalf("%q differs in %v", text, drift)
		}
		if left := keeper.writeRepo(text, "v", nil); left != neighbours[manager] {
			t.Fatalf("its removal leaves %q", left)
		}
	})
}

// FuzzRepositoryFiles checks that a write takes effect, whatever the file held.
func FuzzRepositoryFiles(f *testing.F) {
	f.Add("[v]\nbaseurl=x\n# tfsystem[v] /k\n@t y\ndeb [a=b] u s c\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, keeper := range []repoManager{apt{}, rpm{}, apk{}, pacman{}} {
			for _, name := range keeper.repoFiles("v") {
				_, _ = keeper.readRepo(fileOf(name, text), "v")
			}
			written := keeper.writeRepo(text, "v", &repoEntry{PkgSource: kinds.PkgSource{URL: "https://h", Suites: []string{"./"}}})
			if entry, err := keeper.readRepo(fileOf(keeper.repoFiles("v")[0], written), "v"); err != nil || entry == nil || entry.URL != "https://h" {
				t.Errorf("%T reads %q as %+v, %v", keeper, written, entry, err)
			}
		}
	})
}

func TestWhichRepositoriesAreForRootAlone(t *testing.T) {
	for url, want := range map[string]bool{
		"https://ci:pw@h/apt": true, "https://h/apt?token=a": true, "https://dl.h/aB3dE6gH9jK2mN5p/acme/deb": true,
		"https://a-long-host-name-01/pub/repos/apt": false, "https://h/results/@caddy/fedora-$releasever": false, "https://h/kubernetes-stable-main": false,
	} {
		if got := (&repoEntry{PkgSource: kinds.PkgSource{URL: kinds.RepoURL(url)}}).holdsCredentials(); got != want {
			t.Errorf("%s: got %v", url, got)
		}
	}
}
