package sshkey_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas/sshkey"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"

func TestCheckKeys(t *testing.T) {
	for text, want := range map[string]string{
		"\uFEFF" + publicKey + " a b\r\n\r\n# c\r\n" + publicKey: "<nil>",
		`command="echo \"a, b\"",no-pty ` + publicKey:            "<nil>",
		publicKey + "\n\uFEFF" + `No-PTY,from="x" ` + publicKey:  "<nil>",
		`command="a,b",no-ptty ` + publicKey:                     `option "no-ptty"`,
		"command " + publicKey:                                   `option "command"`,
		"s\x00s\x00h\x00-\x00":                                   "UTF-16",
		"\n# none\n":                                             "holds no key",
		"~/.ssh/id.pub":                                          "is not a public key",
		`command="open ` + publicKey:                             "is not a public key",
		"no-pty, restrict " + publicKey:                          "is not a public key",
		"from=10.0.0.1 " + publicKey:                             "malformed options",
		publicKey[:len(publicKey)-4]:                             "cut short",
		publicKey + "\r" + publicKey:                             "control character",
		publicKey + "\nsecret":                                   "key 2 of 2",
		"---- BEGIN SSH2 PUBLIC KEY ----\n":                      "ssh-keygen -i",
		"-----BEGIN RSA PRIVATE KEY-----\r\nsecret":              "is a private key",
		"PuTTY-User-Key-File-3: secret":                          "is a private key",
	} {
		if got := fmt.Sprint(cmp.Or(sshkey.Check(text), sshkey.CheckOptions(text))); !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

// FuzzAuthorizedKey holds the parser to that of x/crypto, on the lines that both accept.
func FuzzAuthorizedKey(f *testing.F) {
	for _, options := range []string{"", "restrict ", `from="a,b",command="x \" ` + publicKey[:30] + `"` + "\t"} {
		f.Add(options + publicKey + ` "comment`)
	}
	f.Fuzz(func(t *testing.T, line string) {
		key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if sshkey.Check(line) != nil || err != nil || strings.Contains(line, "\n") {
			return
		}
		if ours := sshkey.In(line)[0]; ours.Fingerprint != ssh.FingerprintSHA256(key) || ours.Options != strings.Join(options, ",") {
			t.Errorf("read %+v, want %s with %q", ours, ssh.FingerprintSHA256(key), options)
		}
	})
}
