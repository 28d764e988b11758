package main

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// A kind is a way to use a resource type.
type kind string

const (
	file      kind = "file"
	line      kind = "line"
	directory kind = "directory"
	tree      kind = "tree"
	archive   kind = "archive"
	user      kind = "user"
	keys      kind = "keys"
	pkg       kind = "packages"
	service   kind = "service"
	command   kind = "command"
	// A watcher is a command with triggers.
	watcher kind = "triggered command"
)

// kinds draws the slow ones less often.
var kinds = []weighted[kind]{
	{file, 9},
	{line, 7},
	{directory, 5},
	{tree, 3},
	{archive, 3},
	{command, 4},
	{watcher, 4},
	{user, 1},
	{keys, 2},
	{pkg, 1},
	{service, 1},
}

var directoryKinds = []kind{directory, tree, archive}

func (k kind) resourceType() string {
	return "system_" + map[kind]string{
		file: "file", line: "file_line", directory: "dir", tree: "dir", archive: "archive", user: "user",
		keys: "authorized_keys", pkg: "pkg", service: "service", command: "cmd", watcher: "cmd",
	}[k]
}

// Places on a host.
const (
	siteDir    = "/srv/model"
	stockConf  = siteDir + "/stock.conf"
	madeConf   = siteDir + "/made.conf"
	packageDir = "/usr/share/model"
	unitDir    = "/etc/systemd/system"
	wantsDir   = unitDir + "/multi-user.target.wants"
	runningDir = "/run/model"
	recordDir  = "/var/lib/tfsystem"
	backupDir  = recordDir + "/backups"
	// traceDir is where commands, services and rollouts tell what they did.
	traceDir    = "/var/log/model"
	drainPrefix = traceDir + "/drained-"
	// stockUser comes with the host.
	stockUser = "plain"
	// sharedFile is in every tree, and a file resource may declare it too.
	sharedFile = "shared"
)

// There are few names, so that resources often meet.
var (
	dirNames     = []string{siteDir + "/d0", siteDir + "/d1", siteDir + "/d0/d2"}
	watchedNames = []string{siteDir + "/f0", siteDir + "/d0/f1"}
	fileNames    = append([]string{siteDir + "/d1/f2", siteDir + "/d0/d2/f3", siteDir + "/p/q/f4", siteDir + "/d1/" + sharedFile}, watchedNames...)
	lineNames    = []string{"replaced0", "replaced1", "matched", "added", "made0", "made1"}
	userNames    = []string{"u0", "u1"}
	commandNames = []string{"undone0", "undone1", "lasting"}
	packageNames = []string{"model-a", "model-b", "model-c"}
	stockLines   = []string{"# stock", "replaced0 = stock", "replaced1 = stock", "# end"}
)

func hasUndo(command string) bool { return strings.HasPrefix(command, "undone") }

// triggeredName names the watcher or service that reads a file.
func triggeredName(k kind, watched string) string {
	if k == service {
		return "model-" + path.Base(watched)
	}
	return "watch-" + path.Base(watched)
}

func runsFile(name string) string { return traceDir + "/" + name + ".runs" }

func seenFile(name string) string { return traceDir + "/" + name + ".seen" }

// readScript notes a file's time and content. The time tells a repaired file from the one that it was before.
// Twins run at once, so both are written through one descriptor, where each overwrites the other with the same.
func readScript(name, watched string) string {
	return fmt.Sprintf("(date -r %[1]s +%%s%%N && cat %[1]s) >%[2]s && echo ran >>%[3]s", watched, seenFile(name), runsFile(name))
}

func home(user string) string { return "/home/" + user }

func keysFile(user string) string { return home(user) + "/.ssh/authorized_keys" }

// uid is fixed, so that a judge can tell whose a file is.
func uid(user string) int { return 3000 + slices.Index(userNames, user) }

// path is where r's thing is, or "" if it has no one place.
func (r resource) path() string {
	switch r.kind {
	case file, directory, tree, archive:
		return r.name
	case line:
		if strings.HasPrefix(r.name, "made") {
			return madeConf
		}
		return stockConf
	case user:
		return home(r.name)
	case keys:
		return keysFile(r.owner)
	case command:
		if hasUndo(r.name) {
			return siteDir + "/" + r.name
		}
		return traceDir + "/" + r.name
	}
	return ""
}

// text is the content of a file, a line, a user's comment, or what a command writes.
func (r resource) text() string {
	if path.Base(r.name) == sharedFile {
		return sharedFile
	}
	return fmt.Sprintf("%s = %d", path.Base(r.name), r.version)
}

func (r resource) dirMode() fs.FileMode { return []fs.FileMode{0o755, 0o751}[r.version%2] }

func (r resource) enabled() bool { return r.version%2 == 0 }

// packages overlap between any two resources.
func (r resource) packages() []string {
	return []string{packageNames[r.version%len(packageNames)], packageNames[(r.version+1)%len(packageNames)]}
}

// treeFiles has a file that stays, one that changes with the version, and one that comes and goes with its directory.
func treeFiles(version int) map[string]string {
	return map[string]string{
		sharedFile:                           sharedFile + "\n",
		"index":                              fmt.Sprintln("index", version),
		fmt.Sprintf("sub%d/page", version%2): "page\n",
	}
}

// files returns the content of the files that r writes whole, by path.
func (r resource) files() map[string]string {
	all := map[string]string{}
	switch r.kind {
	case file, command:
		all[r.path()] = r.text() + "\n"
	case tree, archive:
		for name, content := range treeFiles(r.version) {
			all[r.name+"/"+name] = content
		}
	case pkg:
		for _, name := range r.packages() {
			all[packageDir+"/"+name] = name
		}
	}
	return all
}

// lines returns what r wants among the lines of its path. All keys resources have one key in common.
func (r resource) lines() []string {
	switch r.kind {
	case line:
		return []string{r.text()}
	case keys:
		return []string{publicKey("common"), publicKey(fmt.Sprint(r.name, "-", r.version))}
	}
	return nil
}

func publicKey(comment string) string {
	seed := sha256.Sum256([]byte(comment))
	key, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(seed[:]).Public()) // It takes every Ed25519 key.
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))) + " " + comment
}

// writes reports whether any resource writes the whole file.
func (m module) writes(name string) bool {
	return slices.ContainsFunc(m, func(r resource) bool {
		_, has := r.files()[name]
		return has
	})
}
