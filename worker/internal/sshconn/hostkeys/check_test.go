package hostkeys

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	"pgregory.net/rapid"

	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSigner() ssh.Signer {
	return must(ssh.NewSignerFromKey(ed25519.NewKeyFromSeed([]byte(rand.Text() + "filler"))))
}

var (
	hostKey, otherKey = newSigner().PublicKey(), newSigner().PublicKey()
	ecdsaKey          = must(ssh.NewPublicKey(&must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).PublicKey))
	authority         = newSigner()

	fillIn = strings.NewReplacer("$KEY", text(hostKey), "$OTHER", text(otherKey), "$ECDSA", text(ecdsaKey), "$CA", text(authority.PublicKey())).Replace
)

func text(key ssh.PublicKey) string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) }

func certificate(kind uint32, principal string, validBefore uint64) ssh.PublicKey {
	c := &ssh.Certificate{Key: hostKey, CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: validBefore}
	return must(c, c.SignCert(rand.Reader, authority))
}

// web is the host web.example, with a known_hosts file of this content.
func web(t testing.TB, policy schemas.HostKeyPolicy, content string) Trust {
	path := filepath.Join(t.TempDir(), "known_hosts")
	if err := os.WriteFile(path, []byte(fillIn(content)), 0o600); err != nil {
		t.Fatal(err)
	}
	return Trust{Name: "web.example", Port: 22, Policy: policy, UserFiles: []string{path}}
}

func (s *Store) verify(trust Trust, expect Expectation, shown ssh.PublicKey) error {
	check, err := s.Prepare(context.Background(), trust, expect)
	if err == nil {
		_, err = check.Verify(context.Background(), shown, "")
	}
	return err
}

// outcome expects no error, or one that holds the refusal.
func outcome(t *testing.T, err error, refusal string) {
	t.Helper()
	if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
		t.Errorf("got %v, want %q", err, refusal)
	}
}

func TestVerdicts(t *testing.T) {
	const ca, unknown, changed = "@cert-authority *.example $CA\n", "the policy is strict", "intercepting"
	valid := certificate(ssh.HostCert, "web.example", ssh.CertTimeInfinity)
	for name, c := range map[string]struct {
		file, pins string
		policy     schemas.HostKeyPolicy
		port       int
		shown      ssh.PublicKey
		refusal    string
	}{
		"listed":                 {file: "db,web.example $KEY a long comment\n"},
		"saved on Windows":       {file: "\ufeffWEB.example\t$KEY\r\n\r\n"},
		"CR line ends":           {file: "db $OTHER\rweb.example $KEY\r"},
		"no final newline":       {file: "  web.example $KEY"},
		"after malformed lines":  {file: "old 1024 35 1234\nweb.example\n|1|x $KEY\n@new web.example $OTHER\nweb.example $KEY\n"},
		"hashed":                 {file: knownhosts.HashHostname("web.example") + " $KEY\n"},
		"hashed with a port":     {file: knownhosts.HashHostname("[web.example]:2222") + " $KEY\n", port: 2222},
		"listed without a port":  {file: "web.example $KEY\n", port: 2222},
		"one of two":             {file: "web.example $OTHER\nweb.example $KEY\n"},
		"unknown":                {file: "db $KEY\n#web.example $KEY\n", refusal: unknown},
		"excluded":               {file: "*.example,!web.* $KEY\n", refusal: unknown},
		"another port's":         {file: "[web.example]:2222 $KEY\n", refusal: unknown},
		"new":                    {policy: schemas.AcceptNew},
		"new on this port":       {file: "web.example $OTHER\n", port: 2222, policy: schemas.AcceptNew},
		"changed":                {file: "\nweb.example $OTHER\n", policy: schemas.AcceptNew, refusal: "known_hosts:2 has ssh-ed25519"},
		"changed and hashed":     {file: knownhosts.HashHostname("web.example") + " $OTHER\n", policy: schemas.AcceptNew, refusal: changed},
		"changed to a new type":  {file: "web.example $ECDSA\n", policy: schemas.AcceptNew, refusal: changed},
		"changed, but unchecked": {file: "web.example $OTHER\n", policy: schemas.Off},
		"UTF-16":                 {file: "\xff\xfew\x00", policy: schemas.AcceptNew, refusal: "UTF-16"},

		"revoked":            {file: "web.example $KEY\n@revoked * $KEY\n", refusal: "@revoked"},
		"revoked and new":    {file: "@REVOKED * $KEY\n", policy: schemas.AcceptNew, refusal: "@revoked"},
		"revoked and pinned": {file: "@revoked * $KEY\n", pins: "$KEY", refusal: "@revoked"},

		"certified":               {file: ca, shown: valid},
		"certified on a port":     {file: ca, shown: valid, port: 2222},
		"certified since":         {file: ca + "web.example $OTHER\n", shown: valid},
		"certified by a stranger": {file: "@cert-authority * $OTHER\n", shown: valid, refusal: unknown},
		"authority of others":     {file: "@cert-authority *.test $CA\n", shown: valid, refusal: unknown},
		"authority is no key":     {file: ca, shown: authority.PublicKey(), refusal: unknown},
		"key is no authority":     {file: "web.example $CA\n", shown: valid, refusal: changed},
		"user certificate":        {file: ca, shown: certificate(ssh.UserCert, "web.example", ssh.CertTimeInfinity), refusal: unknown},
		"another's certificate":   {file: ca, shown: certificate(ssh.HostCert, "db.example", ssh.CertTimeInfinity), policy: schemas.AcceptNew, refusal: "not valid"},
		"expired":                 {file: ca, shown: certificate(ssh.HostCert, "web.example", 1), policy: schemas.AcceptNew, refusal: "expired"},
		"revoked authority":       {file: ca + "@revoked * $CA\n", shown: valid, refusal: "@revoked"},
		"revoked certified key":   {file: ca + "@revoked * $KEY\n", shown: valid, refusal: "@revoked"},

		"pinned":                {file: "web.example $OTHER\n", pins: "$OTHER\r\n  $KEY root@web\r\n"},
		"pinned as scanned":     {pins: "# web.example:22 SSH-2.0\nweb.example $KEY\n"},
		"pinned by fingerprint": {pins: "256 " + ssh.FingerprintSHA256(hostKey) + " root@web (ED25519)"},
		"not the pinned one":    {file: "web.example $KEY\n", pins: "$OTHER", policy: schemas.Off, refusal: "not the one in ssh.host_key"},
		"malformed pin":         {pins: "MD5:aa:bb", refusal: "neither a public key nor a fingerprint"},
		"blank pin":             {pins: "\n", refusal: "neither a public key nor a fingerprint"},
	} {
		t.Run(name, func(t *testing.T) {
			trust := web(t, cmp.Or(c.policy, schemas.Strict), c.file)
			trust.Pins, trust.Port = fillIn(c.pins), cmp.Or(c.port, 22)
			outcome(t, new(Store).verify(trust, Expectation{}, cmp.Or(c.shown, hostKey)), c.refusal)
		})
	}
}

func TestWhatTheStateRemembers(t *testing.T) {
	same := schemas.Machine{Address: "web.example:22", HostKey: describe(hostKey)}
	earlier := schemas.Machine{Address: same.Address, HostKey: describe(otherKey)}
	for name, c := range map[string]struct {
		file    string
		expect  Expectation
		refusal string
	}{
		"same key":              {expect: Expectation{Known: same}},
		"changed key":           {expect: Expectation{Known: earlier}, refusal: "the state remembers"},
		"changed and unchecked": {expect: Expectation{Known: earlier}, file: "web.example $KEY " + learntComment + "\n", refusal: "the state remembers"},
		"changed and vouched":   {expect: Expectation{Known: earlier}, file: "web.example $KEY\n"},
		"another address":       {expect: Expectation{Known: schemas.Machine{Address: "old:22", HostKey: earlier.HostKey}}},
		"learnt another type":   {expect: Expectation{Known: same}, file: "web.example $ECDSA " + learntComment + "\n"},
		"same but contradicted": {expect: Expectation{Known: same}, file: "web.example $OTHER\n", refusal: "known_hosts:1"},
		"only that, and it is":  {expect: Expectation{Known: same, Only: true}, file: "web.example $OTHER\n"},
		"only that, and is not": {expect: Expectation{Known: earlier, Only: true}, file: "web.example $KEY\n", refusal: "no longer the machine"},
	} {
		t.Run(name, func(t *testing.T) {
			trust := web(t, schemas.AcceptNew, c.file)
			outcome(t, new(Store).verify(trust, c.expect, hostKey), c.refusal)
			if saved := string(must(os.ReadFile(trust.UserFiles[0]))); c.refusal != "" && saved != fillIn(c.file) {
				t.Errorf("a refused key was saved: %q", saved)
			}
		})
	}
}

func TestLearningKeepsEveryOtherByte(t *testing.T) {
	for before, between := range map[string]string{"": "", "db $OTHER\r\n": "", "db $OTHER": "\n"} {
		trust, store := web(t, schemas.AcceptNew, before), new(Store)
		outcome(t, store.verify(trust, Expectation{}, hostKey), "")
		outcome(t, store.verify(trust, Expectation{}, hostKey), "")
		outcome(t, store.verify(trust, Expectation{}, otherKey), "ssh-keygen -f")
		if got, want := string(must(os.ReadFile(trust.UserFiles[0]))), fillIn(before+between+"web.example $KEY "+learntComment+"\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestKeyThatCannotBeSavedStillCounts(t *testing.T) {
	trust, store := web(t, schemas.AcceptNew, ""), new(Store)
	trust.UserFiles[0] += "/below-a-file"
	outcome(t, store.verify(trust, Expectation{}, hostKey), "")
	outcome(t, store.verify(trust, Expectation{}, otherKey), "earlier")
}

func TestRivalProcessesAcceptOneKey(t *testing.T) {
	trust := web(t, schemas.AcceptNew, "")
	var checks []*Check
	for range 8 {
		checks = append(checks, must(new(Store).Prepare(context.Background(), trust, Expectation{})))
	}
	var accepted atomic.Int32
	var all sync.WaitGroup
	for _, check := range checks {
		all.Go(func() {
			if _, err := check.Verify(t.Context(), newSigner().PublicKey(), ""); err == nil {
				accepted.Add(1)
			}
		})
	}
	if all.Wait(); accepted.Load() != 1 {
		t.Errorf("%d keys were accepted", accepted.Load())
	}
}

func TestAnyInstanceHasAKeyOfItsOwn(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		ids := rapid.SliceOfNDistinct(rapid.StringMatching(`[aA*?!,# |@:%\[\]\né]{1,4}`), 2, 2, rapid.ID).Draw(r, "ids")
		first := web(t, schemas.AcceptNew, "web.example $ECDSA\n")
		first.Port = rapid.SampledFrom([]int{22, 2222}).Draw(r, "port")
		second := first
		first.InstanceID, second.InstanceID = ids[0], ids[1]
		accepts := func(trust Trust, key ssh.PublicKey) bool { return new(Store).verify(trust, Expectation{}, key) == nil }
		got := []bool{accepts(first, hostKey), accepts(second, otherKey), accepts(first, hostKey), accepts(first, otherKey), accepts(second, hostKey)}
		if !slices.Equal(got, []bool{true, true, true, false, false}) {
			r.Fatal(got)
		}
	})
}

func TestFindsTheLinesThatSSHFinds(t *testing.T) {
	keygen, err := exec.LookPath("ssh-keygen")
	labtest.Require(t, err == nil, "needs ssh-keygen")
	names := []string{"web", "db", "web.example", "10.0.0.1", "::1", "[web]:2222", "[::1]:2222"}
	name := rapid.SampledFrom(names)
	pattern := rapid.SampledFrom(append([]string{"WEB", "*", "web*", "?b", "!web", "!*.example", "[*]:2222", "10.0.0.?"}, names...))
	hosts := rapid.OneOf(
		rapid.Map(rapid.SliceOfN(pattern, 1, 3), func(list []string) string { return strings.Join(list, ",") }),
		rapid.Map(name, knownhosts.HashHostname))
	form := rapid.SampledFrom([]string{"%s $KEY\n", " %s\t$ECDSA some words\r\n", "@cert-authority %s $CA\n", "#%s $KEY\n\n"})
	line := rapid.Custom(func(t *rapid.T) string { return fmt.Sprintf(form.Draw(t, "form"), hosts.Draw(t, "hosts")) })

	// One store follows the file through appends and rewrites.
	path := web(t, "", "").UserFiles[0]
	f, content := new(Store).file(path), ""
	rapid.Check(t, func(t *rapid.T) {
		if rapid.Bool().Draw(t, "rewrite") {
			content = ""
		}
		content += fillIn(strings.Join(rapid.SliceOfN(line, 1, 8).Draw(t, "lines"), ""))
		if err := errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)); err != nil {
			t.Fatal(err)
		}
		wanted := name.Draw(t, "name")
		output, _ := exec.Command(keygen, "-F", wanted, "-f", path).Output() // fails when it finds nothing
		var want, got []string
		for _, found := range regexp.MustCompile(`found: line (\d+)`).FindAllStringSubmatch(string(output), -1) {
			want = append(want, found[1])
		}
		entries, _, err := f.lookup(wanted)
		for _, e := range entries {
			got = append(got, fmt.Sprint(e.line))
		}
		slices.Sort(got)
		slices.Sort(want)
		if err != nil || !slices.Equal(slices.Compact(got), want) {
			t.Fatalf("found lines %v, %v; ssh-keygen finds %v in\n%s", got, err, want, content)
		}
	})
}

// BenchmarkLearn is the cost of one new host, as the file grows by a line for each.
func BenchmarkLearn(b *testing.B) {
	trust, store := web(b, schemas.AcceptNew, ""), new(Store)
	for n := 0; b.Loop(); n++ {
		trust.Name = fmt.Sprint("web", n)
		if err := store.verify(trust, Expectation{}, hostKey); err != nil {
			b.Fatal(err)
		}
	}
}
