package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

const configuration = `terraform {
  required_providers {
    system = { source = "terraform.local/tfsystem/system" }
  }
}

provider "system" {
  ssh  = { private_key_file = %q }
  sudo = true
}

resource "system_file" "motd" {
  host    = %q
  path    = "/etc/motd"
  content = "installed\n"
}
`

// sh runs a script in dir, and returns all that it printed.
func sh(t *testing.T, dir string, env []string, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, env
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, printed)
	}
	return string(printed)
}

// A newcomer has the engines and an empty home folder, far from the checkout.
type newcomer struct {
	*testing.T
	home string
	env  []string
}

func arrive(t *testing.T, env ...string) newcomer {
	t.Parallel()
	home := t.TempDir()
	return newcomer{t, home, append(env, "HOME="+home, "PATH="+os.Getenv("PATH"), "CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=-no-color")}
}

func (n newcomer) run(script string) string {
	n.Helper()
	return sh(n.T, n.home, n.env, script)
}

// configureHost returns what the engine printed.
func (n newcomer) configureHost(engine string) string {
	n.Helper()
	host, dir := labtest.Host(n, lab.Options{}), n.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.tf"), fmt.Appendf(nil, configuration, host.KeyFile, "deploy@"+host.Endpoint()), 0o644); err != nil {
		n.Fatal(err)
	}
	printed := sh(n.T, dir, n.env, engine+" init; "+engine+" apply -auto-approve")
	if motd, err := host.ReadFile("/etc/motd"); string(motd) != "installed\n" {
		n.Errorf("the host has %q, %v after\n%s", motd, err, printed)
	}
	return printed
}

func requireTools(t *testing.T, programs ...string) {
	labtest.Require(t, os.Geteuid() == 0, "needs root")
	for _, program := range programs {
		_, err := exec.LookPath(program)
		labtest.Require(t, err == nil, "needs "+program)
	}
}

func TestRelease(t *testing.T) {
	requireTools(t, "terraform", "tofu", "make")
	t.Parallel()
	dist := t.TempDir()
	sh(t, "../../..", nil, "make dist VERSION=v7.8.9 PLATFORMS="+platform+" DIST="+dist)
	if checked := sh(t, dist, nil, "sha256sum -c *SHA256SUMS"); strings.Count(checked, ": OK") != 4 {
		t.Errorf("want sums of a zip, a manifest, a tar and a deb, got\n%s", checked)
	}
	const installed = "Installed terraform.local/tfsystem/system v7.8.9"

	t.Run("archive", func(t *testing.T) {
		n := arrive(t)
		if printed := n.run("tar -xzf " + dist + "/tfsystem_7.8.9_" + platform + ".tar.gz; ./tfsystem install; ./tfsystem --version"); !strings.HasSuffix(printed, "tfsystem 7.8.9\n") {
			t.Errorf("got %s", printed)
		}
		for _, engine := range []string{"terraform", "tofu"} {
			if printed := n.configureHost(engine); !strings.Contains(printed, installed) {
				t.Errorf("%s printed\n%s", engine, printed)
			}
		}
	})
	t.Run("mirror", func(t *testing.T) {
		n := arrive(t)
		n.run("install -D -t .terraform.d/plugins/terraform.local/tfsystem/system " + dist + "/*.zip")
		if printed := n.configureHost("terraform"); !strings.Contains(printed, installed) {
			t.Errorf("terraform printed\n%s", printed)
		}
	})
	t.Run("package", func(t *testing.T) {
		t.Parallel()
		host := labtest.Host(t, lab.Options{Flavor: lab.Systemd})
		for source, path := range map[string]string{dist + "/tfsystem_7.8.9_" + runtime.GOARCH + ".deb": "/root/tfsystem.deb", host.KeyFile: "/root/key"} {
			if err := host.ShareAs(source, path); err != nil {
				t.Fatal(err)
			}
		}
		const confined = "0000000000000000\n1\n2\n"
		want := "disabled\ndone\nreloaded\n" + confined + confined + "restarted\nsuccess\nsuccess\ninactive\nkept\n"
		if printed, err := host.Run(fmt.Sprintf(packageLife, host.Address, host.Endpoint())); err != nil || printed != want {
			t.Errorf("got %q, %v", printed, err)
		}
	})
}

// packageLife installs as the guide says, does a job through two units and checks it with the third, upgrades, and purges.
// The broker listens only on the host's own address, %[1]s.
const packageLife = `set -e
trap 'test $? = 0 || journalctl --no-pager -u "tfsystem-*" >&2' EXIT
logged() { timeout 60 sh -c "until journalctl -u tfsystem-$1 | grep -q '$2'; do sleep 0.1; done"; }
cd /root
dpkg -i tfsystem.deb >&2
dpkg --verify tfsystem
systemctl is-enabled tfsystem-worker || true
test -s /usr/share/bash-completion/completions/tfsystem

tfsystem keys init --dir . >&2
tfsystem keys add drift --role provider --dir . >&2
for role in broker worker; do
	cp -r keys/$role /etc/tfsystem/keys
	chown -R tfsystem-$role: /etc/tfsystem/keys/$role
done
echo 'FLAGS=--listen %[1]s:14222' >/etc/tfsystem/broker.env
echo 'FLAGS=--server tls://%[1]s:14222 --allow %[1]s' >/etc/tfsystem/worker.env
install -d -m 700 -o tfsystem-worker -g tfsystem-worker /var/lib/tfsystem-worker /var/lib/tfsystem-worker/.ssh
install -m 600 -o tfsystem-worker -g tfsystem-worker key /var/lib/tfsystem-worker/.ssh/id_ed25519
systemctl enable --now tfsystem-broker tfsystem-worker
logged worker 'partitions changed'
printf %%s '{"target": {"host": "deploy@%[2]s", "sudo": true}, "kind": "file", "action": "converge", "spec": {"path": "/root/job", "content": "done\n"}}' |
	tfsystem submit --server tls://%[1]s:14222 --keys keys/provider - >&2
cat job

cp -r keys/people/drift /etc/tfsystem/keys/drift
chown -R tfsystem-drift: /etc/tfsystem/keys/drift
echo 'FLAGS=--every 1s --server tls://%[1]s:14222' >/etc/tfsystem/drift.env
systemctl enable --now tfsystem-drift
logged drift 'differs=0 same=1'

systemctl reload tfsystem-broker
logged broker 'reloaded the keys' && echo reloaded
for role in broker worker; do
	pid=$(systemctl show -P MainPID tfsystem-$role)
	grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/$pid/status | cut -f2
done

dpkg -i tfsystem.deb >&2
grep -q 14222 /etc/tfsystem/worker.env && test ! -e /proc/$pid && echo restarted
timeout 60 sh -c 'until [ $(journalctl -u tfsystem-worker | grep -c joined) = 2 ]; do sleep 0.1; done'
systemctl stop tfsystem-worker
systemctl show -P Result tfsystem-worker
systemctl show -P Result tfsystem-broker
dpkg --purge tfsystem >&2
systemctl is-active tfsystem-broker || true
test -s /etc/tfsystem/keys/worker/pool.xk && test -d /var/lib/tfsystem-broker && echo kept`

// The repository is made of the working tree, so that the test sees what is not yet committed, but nothing that git ignores.
func TestInstallFromAGitURL(t *testing.T) {
	requireTools(t, "terraform", "make", "git")
	// Go keeps its caches, and so needs no network.
	caches := strings.Split(strings.TrimSpace(sh(t, ".", nil, `for name in GOCACHE GOMODCACHE GOFLAGS; do echo "$name=$(go env $name)"; done`)), "\n")
	n, origin := arrive(t, append(caches, "GOPROXY=off", "GOTOOLCHAIN=local")...), t.TempDir()
	sh(t, "../../..", append(n.env, "GIT_DIR="+origin, "GIT_WORK_TREE=."),
		"git init -q; git add -A; git -c user.name=test -c user.email=test@localhost commit -qm test")
	n.run("git clone -q file://" + origin + " source; make -C source install; rm -rf source")
	n.configureHost("terraform")
}
