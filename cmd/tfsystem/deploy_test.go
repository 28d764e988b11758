package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
)

// installUnits does as the guide says, but listens only on the host's own address, %[1]s.
const installUnits = `set -e
trap 'test $? = 0 || journalctl --no-pager -u "tfsystem-*" >&2' EXIT
cd /root
%[2]s=1 tfsystem keys init --dir .
install -D -m 644 -t /etc/sysusers.d units/tfsystem.conf
systemd-sysusers
install -m 644 units/*.service /etc/systemd/system
install -d /etc/tfsystem/keys
for role in broker worker; do
	cp -r keys/$role /etc/tfsystem/keys
	chown -R tfsystem-$role: /etc/tfsystem/keys/$role
done
printf '%%s\n' %[2]s=1 'FLAGS=--listen %[1]s:14222' >/etc/tfsystem/broker.env
printf '%%s\n' %[2]s=1 'FLAGS=--server tls://%[1]s:14222 --allow %[1]s' >/etc/tfsystem/worker.env
install -d -m 700 -o tfsystem-worker -g tfsystem-worker /var/lib/tfsystem-worker /var/lib/tfsystem-worker/.ssh
install -m 600 -o tfsystem-worker -g tfsystem-worker key /var/lib/tfsystem-worker/.ssh/id_ed25519
systemctl enable --now tfsystem-broker tfsystem-worker
timeout 60 sh -c 'until journalctl -u tfsystem-worker | grep -q "partitions changed"; do sleep 0.1; done'`

const stopUnits = `set -e
trap 'test $? = 0 || journalctl --no-pager -u "tfsystem-*" >&2' EXIT
systemctl reload tfsystem-broker
timeout 60 sh -c 'until journalctl -u tfsystem-broker | grep -q "reloaded the keys"; do sleep 0.1; done'
for unit in tfsystem-worker tfsystem-broker; do
	grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/$(systemctl show -P MainPID $unit)/status | cut -f2
	systemctl stop $unit
	systemctl show -P Result $unit
done
cat /tmp/by-the-units`

func TestUnitsDoAJob(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{Flavor: lab.Systemd})
	self, errSelf := os.Executable()
	units, errUnits := filepath.Abs("../../deploy/systemd")
	must(t, errors.Join(errSelf, errUnits,
		host.ShareAs(self, "/usr/local/bin/tfsystem"), host.ShareAs(units, "/root/units"), host.ShareAs(host.KeyFile, "/root/key")))
	_, err := host.Run(fmt.Sprintf(installUnits, host.Address, asProgram))
	must(t, err)

	client := connect(t, broker.Remote{URL: "tls://" + host.Address + ":14222", Keys: keys.Folder(host.Root + "/root/keys/provider")})
	converge(t, client, broker.Recipient{Target: schemas.Target{Host: "deploy@" + host.Endpoint(), Sudo: true}},
		schemas.File{Path: "/tmp/by-the-units", Content: new("done")})
	const confined = "0000000000000000\n1\n2\nsuccess\n"
	if out, err := host.Run(stopUnits); out != confined+confined+"done" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestShippedCommandLinesParse(t *testing.T) {
	for file, lines := range map[string][][]string{
		"compose.yaml":   argumentLists(t, "compose.yaml"),
		"broker.yaml":    argumentLists(t, "kubernetes/broker.yaml"),
		"worker.yaml":    argumentLists(t, "kubernetes/worker.yaml"),
		"broker.env":     matchingLines(t, "systemd/broker.env", `FLAGS=(.*)`, "broker"),
		"worker.env":     matchingLines(t, "systemd/worker.env", `FLAGS=(.*)`, "worker"),
		"guides/cluster": matchingLines(t, "../docs/guides/cluster.md", `(?m)^tfsystem ((?:.*\\\n)*[^#>\n]*)`),
	} {
		if len(lines) == 0 {
			t.Errorf("%s has no command line", file)
		}
		for _, line := range lines {
			command, flags, err := newRootCommand().Find(line)
			if err == nil {
				err = command.ParseFlags(flags)
			}
			if err != nil {
				t.Errorf("%s: %s: %v", file, line, err)
			}
		}
	}
}

func readDeployed(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join("../../deploy", name))
	must(t, err)
	return string(content)
}

func matchingLines(t *testing.T, file, pattern string, prefix ...string) (lines [][]string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(readDeployed(t, file), -1) {
		lines = append(lines, append(prefix, strings.Fields(strings.ReplaceAll(match[1], "\\\n", ""))...))
	}
	return lines
}

// argumentLists returns what a Compose file or a Kubernetes manifest passes to its containers.
func argumentLists(t *testing.T, file string) (lines [][]string) {
	for documents := yaml.NewDecoder(strings.NewReader(readDeployed(t, file))); ; {
		var document struct {
			Services map[string]struct{ Command []string }
			Spec     struct {
				Template struct {
					Spec struct{ Containers []struct{ Args []string } }
				}
			}
		}
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return lines
		}
		must(t, err)
		for _, service := range document.Services {
			lines = append(lines, service.Command)
		}
		for _, container := range document.Spec.Template.Spec.Containers {
			lines = append(lines, container.Args)
		}
	}
}
