package jobstest

import (
	"maps"
	"slices"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/jobs"
)

// snapshotScript prints "PATH<tab>FACTS<tab>STAMP" for each entry, and then "DIGEST  PATH" for each file.
// It needs no more than BusyBox has, and leaves out:
//   - what the host's own tools keep for themselves: locks, copies, caches and databases;
//   - a directory's stamp, which each lock that comes and goes in it would change;
//   - a crontab's digest, since crontab writes the time into it.
const snapshotScript = `set -e
list() {
	find $(ls -d /etc /home /opt /root /srv /usr/local /var/spool/cron ` + jobs.RootFolder + ` 2>/dev/null) \
		\( -path '/etc/*-' -o -name .pwd.lock -o -name cron.update -o -path /root/.cache -o -path /root/.rpmdb \
		-o -path /etc/selinux -o -path /etc/pacman.d/gnupg -o -path /srv/packages \) -prune -o "$@"
}
list -type d -exec stat -c '%n	directory %a %u:%g	' {} +
list ! -type d -exec stat -c '%n	%N %a %u:%g	%i %z' {} +
list -type f ! -path '/var/spool/cron/*' -exec md5sum {} +
`

// snapshot is what a host's files and the case's probe say at one moment.
type snapshot struct {
	probe string
	files map[string]entry
}

type entry struct {
	// facts are the type, mode, owner, and a link's target.
	facts, digest string
	// stamp changes whenever the file is written, even with what it held.
	stamp string
}

func takeSnapshot(host *lab.Host, probe string) (snapshot, error) {
	printed, err := host.Run("(" + probe + "\n) 2>/dev/null; :")
	if err != nil {
		return snapshot{}, err
	}
	s := snapshot{probe: oneLine(printed), files: map[string]entry{}}
	listing, err := host.Run(snapshotScript)
	for line := range strings.Lines(listing) {
		line = strings.TrimSuffix(line, "\n")
		if fields := strings.Split(line, "\t"); len(fields) == 3 {
			s.files[fields[0]] = entry{facts: fields[1], stamp: fields[2]}
			continue
		}
		digest, path, _ := strings.Cut(line, "  ")
		file := s.files[path]
		file.digest = digest
		s.files[path] = file
	}
	return s, err
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// writtenSince lists the paths that have been written, made or removed.
func (s snapshot) writtenSince(earlier snapshot) []string {
	return s.diff(earlier, func(a, b entry) bool { return a == b })
}

// differentFrom is writtenSince without the files that are again as they were.
func (s snapshot) differentFrom(earlier snapshot) []string {
	return s.diff(earlier, func(a, b entry) bool { return a.facts == b.facts && a.digest == b.digest })
}

func (s snapshot) diff(earlier snapshot, same func(a, b entry) bool) []string {
	both := maps.Clone(s.files)
	maps.Copy(both, earlier.files)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(path string) bool { return same(s.files[path], earlier.files[path]) })
}

// outside returns the paths that are none of roots, and beneath none.
func outside(paths []string, roots ...string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(path+"/", root+"/") })
	})
}
