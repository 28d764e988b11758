package sshd

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/jobs"
)

var (
	root     = jobs.UserEntry{Home: "/root"}
	fromHere = login{user: "root", groups: []string{"root"}, address: "10.1.2.3", localAddress: "10.0.0.1", localPort: "22"}
)

func readLocal(pattern string) (contents []string, err error) {
	names, err := filepath.Glob(pattern)
	for _, name := range names {
		content, _ := os.ReadFile(name)
		contents = append(contents, string(content))
	}
	return contents, err
}

func drawConfig(t *rapid.T, include string) string {
	lines := []string{
		"AuthorizedKeysFile /a/%u .ssh/b", "authorizedkeysfile=/c/%U", ` AuthorizedKeysFile = "/d/%%" # /e`, "AuthorizedKeysFile none",
		"AuthorizedKeysFile\t%h/'f'", "#AuthorizedKeysFile /g", "PubkeyAuthentication no", "PubkeyAuthentication yes", include, include, "",
		"Match all", "Match User r??t", "Match User *,!root", "Match Group wheel,ro*", "match user ada", "Match Address 10.1.0.0/16",
		"Match Address *,!10.1.2.3", "Match User root LocalPort 2222", "Match LocalAddress 10.0.0.* LocalPort 22", "Match Host 10.1.*",
	}
	ending := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(lines), 0, 7).Draw(t, "lines"), ending)
}

func TestRulesAreThoseOfSSHD(t *testing.T) {
	program, err := exec.LookPath("/usr/sbin/sshd")
	labtest.Require(t, err == nil, "sshd")
	dir := t.TempDir()
	if printed, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", dir+"/key").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	// Run by root, it wants the folder that its service makes.
	const withRunFolder = `mount -t tmpfs tmpfs /run && mkdir -m 755 /run/sshd && exec "$@"`
	ask := func(t *rapid.T, address string) (files []string, refusesKeys bool) {
		argv := []string{program, "-T", "-f", dir + "/main", "-h", dir + "/key", "-C", fmt.Sprintf("user=root,host=%s,addr=%[1]s,laddr=10.0.0.1,lport=22", address)}
		if os.Geteuid() == 0 {
			argv = append([]string{"unshare", "--mount", "sh", "-c", withRunFolder, "sh"}, argv...)
		}
		printed, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, printed)
		}
		_, values, _ := strings.Cut(string(printed), "\nauthorizedkeysfile ")
		values, _, _ = strings.Cut(values, "\n")
		for value := range strings.FieldsSeq(values) {
			if file := expand(value, "root", root); file != "" {
				files = append(files, file)
			}
		}
		return files, strings.Contains(string(printed), "\npubkeyauthentication no\n")
	}
	rapid.Check(t, func(t *rapid.T) {
		write(t, dir+"/main", drawConfig(t, "Include "+dir+"/*.conf"))
		write(t, dir+"/1.conf", drawConfig(t, ""))
		write(t, dir+"/2.conf", drawConfig(t, ""))
		p := parser{read: readLocal}
		if err := p.include(dir+"/main", nil, 0); err != nil {
			t.Fatal(err)
		}
		rules := rulesOf(p.settings, fromHere, root)
		if files, refusesKeys := ask(t, fromHere.address); !slices.Equal(rules.Files, files) || rules.RefusesKeys != refusesKeys {
			t.Fatalf("got %+v, but sshd reads %q and refuses keys: %t", rules, files, refusesKeys)
		}
		elsewhere, _ := ask(t, "10.9.9.9")
		for _, file := range elsewhere {
			if !slices.Contains(slices.Concat(rules.Files, rules.OtherFiles), file) {
				t.Fatalf("%+v lacks %s, which sshd reads for another client", rules, file)
			}
		}
	})
}

func write(t *rapid.T, file, content string) {
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestCommandLine(t *testing.T) {
	file, options := readCommandLine("sshd: /usr/sbin/sshd -Df /etc/my ssh/config -oPort=2 -o AuthorizedKeysFile a b -E log [listener] 0 of 10-100 startups")
	if _, words := splitLine("Include " + file); !slices.Equal(words, []string{"/etc/my ssh/config"}) || !slices.Equal(options, []string{"Port=2", "AuthorizedKeysFile a b"}) {
		t.Errorf("got %q and %q", file, options)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("Include a b\nMatch User=root Address 10.0.0.0/8\n AuthorizedKeysFile \"/a b/%u\" c\\ d /e/* # f\n")
	f.Fuzz(func(t *testing.T, content string) {
		p := parser{read: func(string) ([]string, error) { return []string{content[:min(len(content), 1000)]}, nil }}
		if err := p.parse(content, nil, 0); err != nil {
			t.Fatal(err)
		}
		rules := rulesOf(p.settings, fromHere, root)
		for _, file := range slices.Concat(rules.Files, rules.OtherFiles) {
			if !filepath.IsAbs(file) || filepath.Clean(file) != file {
				t.Errorf("%q is no clean, absolute path", file)
			}
		}
	})
}
