package main

import (
	"fmt"
	"slices"
	"strings"
)

// judgeInstalled reads dpkg's status file, and the file that the package brings.
func (v *verdict) judgeInstalled(h *host, name, version, status, file string) {
	var entry []string
	for paragraph := range strings.SplitSeq(status, "\n\n") {
		if strings.HasPrefix(paragraph, "Package: "+name+"\n") {
			entry = strings.Split(paragraph, "\n")
		}
	}
	v.expect(wholePackages, slices.Contains(entry, "Status: install ok installed") && slices.Contains(entry, "Version: "+version) && file == version,
		"%s: %s %s was acknowledged, but its file is of %q, and dpkg has %q", h, name, version, file, entry)
}

// judgeInstalls reads the log of the packages' scripts. asked has the versions that the rounds wanted of each package.
func (v *verdict) judgeInstalls(h *host, log string, asked map[string][]string) {
	var running string
	latest, next := map[string]string{}, map[string]int{}
	for line := range strings.Lines(log) {
		var step, name, version string
		_, _ = fmt.Sscan(line, &step, &name, &version) // A damaged line fails the checks.
		script := name + " " + version
		if step == "end" {
			v.expect(wholePackages, running == script, "%s: the script of %s ended during that of %q", h, script, running)
			running = ""
			continue
		}
		v.expect(wholePackages, running == "", "%s: the script of %s began before that of %s had ended", h, script, running)
		// A round that failed may have installed nothing.
		skipped := slices.Index(asked[name][next[name]:], version)
		v.expect(wholePackages, skipped >= 0 && version != latest[name], "%s: the script of %s ran again, or out of turn", h, script)
		running, latest[name], next[name] = script, version, next[name]+skipped+1
	}
	v.expect(wholePackages, running == "", "%s: the script of %s never ended", h, running)
}
