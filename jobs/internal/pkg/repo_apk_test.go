package pkg_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"

	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/pkg"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// newKey leaves a private key at /srv/NAME.rsa, and returns the public one.
func (s *stage) newKey(name string) string {
	path := "/srv/" + name + ".rsa"
	if s.live != nil {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		must(s.t, err)
		public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
		must(s.t, err)
		must(s.t, s.live.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600))
		must(s.t, s.live.WriteFile(path+".pub", pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), 0o644))
	}
	return string(s.exchange("root", "cat "+path+".pub").Stdout)
}

// addsASignedRepository is for apk what the scenario pkg_repo is for apt and dnf.
func (s *stage) addsASignedRepository() {
	vendorKey, strangerKey := s.newKey("vendor"), s.newKey("stranger")
	signed := s.sample("lab-signed", "1.0")
	signed.Repository = "vendor"
	s.publish(signed)
	index := packages.Dir(packages.APK, "vendor") + "/index.adb"
	s.arrange("apk adbsign --sign-key /srv/vendor.rsa " + index + "; : >/etc/apk/config; echo '# mine' >/etc/apk/repositories")
	do := func(action schemas.Action, key string, ensure schemas.Ensure) (jobs.Report, error) {
		spec := kinds.PkgRepo{Name: "vendor", Manager: kinds.RepoManager(s.manager), Ensure: ensure, PkgSource: kinds.PkgSource{URL: kinds.RepoURL(index), SigningKey: kinds.RepoKey(key)}}
		must(s.t, field.Validate(spec))
		return pkg.Repo.Do(s.t.Context(), jobs.Job{Host: s}, action, spec)
	}
	const sources = "cat /etc/apk/repositories; ls /etc/apk/keys"

	_, err := do(schemas.Converge, strangerKey, schemas.Present)
	if !schemas.HasCode(err, schemas.CodeRejected) || !strings.Contains(schemas.AsFailure(err).Detail, "UNTRUSTED") {
		s.t.Fatalf("with the wrong key, got %#v", err)
	}
	s.expect(sources, "# mine\n")

	_, err = do(schemas.Converge, vendorKey, schemas.Present)
	must(s.t, err)
	s.converge(named("lab-signed"))
	s.has("lab-signed", "1.0")

	s.arrange("rm /etc/apk/keys/vendor.rsa.pub")
	if report, err := do(schemas.Converge, vendorKey, schemas.Present); err != nil || !slices.Equal(report.Drift, []schemas.Drift{"key"}) {
		s.t.Fatalf("after the loss of the key, got the drift %q and %#v", report.Drift, err)
	}

	_, err = do(schemas.Converge, vendorKey, schemas.Absent)
	must(s.t, err)
	s.expect(sources, "# mine\n")
}
