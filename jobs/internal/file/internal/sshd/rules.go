// Package sshd tells where a host's SSH server looks for a user's keys.
//
// It reads the configuration itself. "sshd -T" needs root and fails while the service restarts, and it answers
// for one client address, whereas a key that is revoked must leave the files of them all. A test holds the two together.
package sshd

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
)

// Rules are how a server treats the keys of one user.
type Rules struct {
	// Files are read for a connection like the job's own, in this order.
	Files []string
	// OtherFiles may be read too: for other connections, or by the releases that expand wildcards.
	OtherFiles []string
	// StrictModes says that a file counts only if nobody but its user and root can change it.
	StrictModes bool
	// TrustsOwnGroup is Debian's exception to that, for a group with no other member.
	TrustsOwnGroup bool
	RefusesKeys    bool
	Dropbear       bool
}

func rulesOf(settings []setting, who login, user jobs.UserEntry) Rules {
	isOff := func(keyword string) bool {
		values, _ := valuesOf(settings, who, keyword, "yes")
		return strings.EqualFold(values[0], "no")
	}
	rules := Rules{StrictModes: !isOff(strictModes), RefusesKeys: isOff(pubkeyAuthentication)}
	ours, possible := valuesOf(settings, who, authorizedKeysFile, kinds.DefaultKeyFile, kinds.DefaultKeyFile+"2")
	for i, value := range slices.Concat(ours, possible) {
		switch file := expand(value, who.user, user); {
		case file == "" || slices.Contains(rules.Files, file) || slices.Contains(rules.OtherFiles, file):
		case i < len(ours) && !strings.ContainsAny(value, "*?["):
			rules.Files = append(rules.Files, file)
		default:
			rules.OtherFiles = append(rules.OtherFiles, file)
		}
	}
	return rules
}

// valuesOf returns a keyword's values for the job's own connection, and those for any.
// The first Match block that applies wins, and then the first line outside them all.
func valuesOf(settings []setting, who login, keyword string, defaults ...string) (ours, possible []string) {
	var inBlocks, global []setting
	for _, s := range settings {
		if s.keyword == keyword && s.within != nil {
			inBlocks = append(inBlocks, s)
		} else if s.keyword == keyword {
			global = append(global, s)
		}
	}
	for _, s := range slices.Concat(inBlocks, global, []setting{{values: defaults}}) {
		v := who.applies(s.within)
		if v.ours && ours == nil {
			ours = s.values
		}
		if v.some {
			possible = append(possible, s.values...)
		}
		if v.all {
			break
		}
	}
	return ours, possible
}

// expand is empty for a value that names no file.
func expand(value, name string, user jobs.UserEntry) string {
	if strings.EqualFold(value, "none") {
		return ""
	}
	if rest, tilde := strings.CutPrefix(value, "~/"); tilde {
		value = "/root/" + rest // sshd expands it when it starts, for its own account.
	}
	return Locate(strings.NewReplacer("%%", "%", "%h", user.Home, "%u", name, "%U", strconv.FormatInt(user.UID, 10)).Replace(value), user)
}

// Locate takes a relative path from the user's home. It is empty if the user has none.
func Locate(file string, user jobs.UserEntry) string {
	switch {
	case path.IsAbs(file):
		return path.Clean(file)
	case path.IsAbs(user.Home):
		return path.Join(user.Home, file)
	}
	return ""
}
