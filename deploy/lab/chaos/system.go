package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"terraform.local/tfsystem/deploy/lab/packages"
)

//go:embed system.tf
var systemConfig string

// What system.tf and its programs write on each host. The log of rollouts is one file that all hosts share, and so has their order.
const (
	packagesLog = "/srv/packages.log"
	startsDir   = "/srv/starts"
	treesDir    = "/srv/trees"
	rolloutsLog = "/srv/rollouts.log"
	// crew is the group that every module's users join and leave.
	crew = "crew"
)

const (
	// The rounds go through so many versions of a package, so most are upgrades and some downgrades.
	packageVersions = 3
	rolloutBatch    = 2
	treeSubdir      = "sub"
)

// systemScript gives a host the service, which logs each start with the round of its file and its process id.
const systemScript = `set -e
groupadd ` + crew + `
mkdir /srv/configs /srv/releases ` + startsDir + " " + treesDir + `
touch ` + packagesLog + `
cat >/srv/app <<'APP'
read round </srv/configs/$1
echo "$round $$" >>` + startsDir + `/$1
exec sleep infinity
APP
cat >/etc/systemd/system/app@.service <<'UNIT'
[Unit]
StartLimitIntervalSec=0
[Service]
Type=exec
ExecStart=/bin/sh /srv/app %i
UNIT
systemctl daemon-reload`

// parts says which of system.tf's a module has.
type parts struct{ pkg, account, service, tree, rollout bool }

var allParts = parts{true, true, true, true, true}

func versionOf(round int) string { return strconv.Itoa(1 + (round-1)%packageVersions) }

func accountName(m *module, round int) string { return fmt.Sprint(m.name, "-", round) }

// treeOf has the content of each file. One is in no other round, and its dot hides it from the watchers.
func treeOf(round int) map[string]string {
	files := map[string]string{}
	for _, name := range []string{"leaf-0", "leaf-1", treeSubdir + "/leaf-2", treeSubdir + "/leaf-3", fmt.Sprint(".round", round)} {
		files[name] = contentOf(name, round)
	}
	return files
}

// treeDirs are there from the start, to be watched.
func (m *module) treeDirs() []string {
	if !m.tree {
		return nil
	}
	return []string{path.Join(treesDir, m.name), path.Join(treesDir, m.name, treeSubdir)}
}

// equip gives a host what the module's parts need.
func (m *module) equip(h *host) error {
	for _, dir := range m.treeDirs() {
		if _, err := h.Run("mkdir -m 755 " + dir); err != nil {
			return err
		}
	}
	if !m.pkg {
		return nil
	}
	rounds, work := packageVersions, "sleep 0.1"
	if m.gate != "" {
		// A second version would rewrite the repository's index under the eyes of the other modules' apt.
		rounds, work = 1, m.gate
	}
	var versions []packages.Package
	for i := range rounds {
		version := versionOf(i + 1)
		versions = append(versions, packages.Package{
			Name: m.name, Version: version, Repository: m.name, Files: map[string]string{m.packageFile(): version},
			AfterInstall: fmt.Sprintf("echo start %[1]s %[2]s >>%[3]s\n%[4]s\necho end %[1]s %[2]s >>%[3]s", m.name, version, packagesLog, work),
		})
	}
	return packages.Publish(h.Host, packages.Deb, versions...)
}

func (m *module) packageFile() string { return "/usr/share/chaos/" + m.name }

// systemVariables are those of system.tf.
type systemVariables struct {
	Package map[string]string `json:"package"`
	Account []string          `json:"account"`
	Service []string          `json:"service"`
	Tree    []string          `json:"tree"`
	Rollout map[string]int    `json:"rollout"`
}

// writeSystemRound writes the tree and system.tf's variables.
func (m *module) writeSystemRound() error {
	v := systemVariables{map[string]string{}, []string{}, []string{}, []string{}, map[string]int{}}
	if m.pkg {
		v.Package[m.name] = versionOf(m.round)
	}
	if m.account {
		v.Account = append(v.Account, accountName(m, m.round))
	}
	if m.service {
		v.Service = append(v.Service, m.name)
	}
	if m.rollout {
		v.Rollout[m.name] = rolloutBatch
	}
	if m.tree {
		v.Tree = append(v.Tree, m.name)
		if err := writeTree(filepath.Join(m.dir, "tree"), m.round); err != nil {
			return err
		}
	}
	return writeJSON(filepath.Join(m.dir, "system.auto.tfvars.json"), v)
}

func writeTree(dir string, round int) error {
	err := errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, treeSubdir), 0o755))
	for name, content := range treeOf(round) {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return err
}
