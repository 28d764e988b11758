// Package project names a configuration, alike on every machine that has a checkout of it.
package project

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// Default is the git remote and the module's folder in the repository, or outside git the folder;
// a digest of where the backend keeps the state; and the workspace, unless that is the default.
func Default(dir string) string {
	name := dir
	if remote := remoteOf(dir); remote != "" {
		name = path.Join(plainRemote(remote), git(dir, "rev-parse", "--show-prefix"))
	} else if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		name = resolved
	}
	if state := stateOf(dir); state != "" {
		name += "#" + state
	}
	if workspace := workspaceOf(dir); workspace != "" && workspace != "default" {
		name += "@" + workspace
	}
	return name
}

// TerraformDir is where the engine keeps its own files for a module.
func TerraformDir(dir string) string {
	data := cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform")
	if filepath.IsAbs(data) {
		return data
	}
	return filepath.Join(dir, data)
}

func workspaceOf(dir string) string {
	selected, _ := os.ReadFile(filepath.Join(TerraformDir(dir), "environment")) // Without it, the default.
	return cmp.Or(os.Getenv("TF_WORKSPACE"), strings.TrimSpace(string(selected)))
}

// remoteOf is the URL of origin, or else of the first remote.
func remoteOf(dir string) (first string) {
	for line := range strings.Lines(git(dir, "config", "--local", "--get-regexp", `^remote\..*\.url$`)) {
		key, address, _ := strings.Cut(strings.TrimSpace(line), " ")
		if key == "remote.origin.url" {
			return address
		}
		first = cmp.Or(first, address)
	}
	return first
}

// git prints nothing where it fails. A CI runner's checkout often belongs to another user, and these commands run no hook.
func git(dir string, args ...string) string {
	printed, _ := exec.Command("git", append([]string{"-c", "safe.directory=*", "-C", dir}, args...)...).Output()
	return strings.TrimSpace(string(printed))
}

// plainRemote is the same over SSH and HTTPS, and holds no credentials.
func plainRemote(remote string) string {
	host, place := "", remote
	if _, rest, isURL := strings.Cut(remote, "://"); isURL {
		// Not url.Parse alone, which refuses some of the passwords that git takes.
		host, place, _ = strings.Cut(rest[strings.LastIndexByte(rest, '@')+1:], "/")
		host = (&url.URL{Host: host}).Hostname()
	} else if before, after, found := strings.Cut(remote[strings.LastIndexByte(remote, '@')+1:], ":"); found && !strings.Contains(before, "/") {
		host, place = before, after
	}
	return path.Join(strings.ToLower(host), strings.TrimSuffix(path.Clean("/"+place), ".git"))
}
