package hostkeys

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/sshconn/sshconfig"
)

// revocationListMagic starts a file that ssh-keygen -k has written.
const revocationListMagic = "SSHKRL\n\x00"

// checkLimits refuses a key that no policy, pin or known_hosts line can make acceptable.
func (c *Check) checkLimits(ctx context.Context, shown ssh.PublicKey) error {
	refuse := func(format string, args ...any) error {
		return schemas.Failf(schemas.CodeHostKey, "the host key of %s, %s, %s", c.trust.Address(), describe(plain(shown)), fmt.Sprintf(format, args...))
	}
	if isAmong(c.revoked, shown) {
		return refuse("is marked @revoked in known_hosts; give the host a new key")
	}
	if !c.trust.Limits.IsLargeEnough(shown) {
		return refuse("has fewer than the %d bits of RequiredRSASize; give the host a new key", c.trust.Limits.LeastRSABits())
	}
	for _, path := range c.trust.Limits.RevokedFiles {
		switch revoked, err := revokes(ctx, path, shown); {
		case err != nil:
			return refuse("cannot be checked against RevokedHostKeys: %v; correct that file", err)
		case revoked:
			return refuse("is revoked by %s; give the host a new key", path)
		}
	}
	return nil
}

// isAmong reports whether the keys have the one that was shown, or the authority that signed it.
func isAmong(keys []ssh.PublicKey, shown ssh.PublicKey) bool {
	certificate, certified := shown.(*ssh.Certificate)
	return slices.ContainsFunc(keys, func(key ssh.PublicKey) bool {
		return equal(key, plain(shown)) || certified && equal(key, certificate.SignatureKey)
	})
}

func revokes(ctx context.Context, path string, shown ssh.PublicKey) (bool, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	if bytes.HasPrefix(content, []byte(revocationListMagic)) {
		return listRevokes(ctx, path, shown)
	}
	var keys []ssh.PublicKey
	for index, line := range sshconfig.Lines(content) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			return false, fmt.Errorf("%s:%d is not a public key", path, index+1)
		}
		keys = append(keys, plain(key))
	}
	return isAmong(keys, shown), nil
}

// listRevokes leaves the binary format to the program that writes it.
func listRevokes(ctx context.Context, path string, shown ssh.PublicKey) (bool, error) {
	query := exec.CommandContext(ctx, "ssh-keygen", "-Q", "-f", path, "/dev/stdin")
	query.Stdin = bytes.NewReader(ssh.MarshalAuthorizedKey(shown))
	said, err := query.CombinedOutput()
	if said = bytes.TrimSpace(said); err == nil || bytes.HasSuffix(said, []byte(": REVOKED")) {
		return err != nil, nil
	}
	return false, fmt.Errorf("ssh-keygen, which must read %s, failed (%w) %.200s", path, err, said)
}

// ask takes in what KnownHostsCommand says of the host. Before the host has shown one, key is nil.
func (c *Check) ask(ctx context.Context, key ssh.PublicKey) error {
	if c.trust.Command == nil || c.trust.Policy == schemas.Off {
		return nil
	}
	// The command knows of no instances, and speaks for the present one.
	plainly := c.trust
	plainly.InstanceID = ""
	names := plainly.names()
	output, err := c.trust.Command.Output(ctx, names[0], key)
	if err != nil {
		return schemas.Failf(schemas.CodeHostKey, "the KnownHostsCommand failed for %s (%v); check that it works with ssh", c.trust.Address(), err)
	}
	printed := &file{index: index{byName: map[string][]entry{}}}
	for _, line := range sshconfig.Lines(output) {
		printed.add(line)
	}
	if slices.ContainsFunc(printed.entries(names[0]), func(e entry) bool { return !e.authority }) {
		c.own = slices.DeleteFunc(c.own, func(e entry) bool { return e.learnt }) // Nobody checked those.
	}
	c.revoked = append(c.revoked, printed.revoked...)
	for i, name := range names {
		entries := printed.entries(name)
		for n := range entries {
			entries[n].printed = true
		}
		c.note(entries, i == 0)
	}
	return nil
}

// checkAddress is CheckHostIP: it refuses a key if known_hosts has only others for the address that answered.
func (c *Check) checkAddress(shown ssh.PublicKey, ip string) error {
	if !c.trust.Limits.CheckHostIP || ip == "" || c.pins != nil || c.trust.Policy == schemas.Off {
		return nil
	}
	name := Trust{Name: ip, Port: c.trust.Port}.names()[0]
	var listed []entry
	for _, f := range c.files {
		entries, _, _ := f.lookup(name) // Prepare has read them.
		listed = append(listed, slices.DeleteFunc(entries, func(e entry) bool { return e.authority })...)
	}
	if len(listed) == 0 || slices.ContainsFunc(listed, func(e entry) bool { return equal(e.key, plain(shown)) }) {
		return nil
	}
	return schemas.Failf(schemas.CodeHostKey, "the host key of %s is %s, but %s:%d has %s for its address %s, and CheckHostIP is on; if the address was reused, delete that line",
		c.trust.Address(), describe(plain(shown)), listed[0].path, listed[0].line, describe(listed[0].key), ip)
}
