// Package info gathers the facts of a host: one script, and parsers for what Linux and macOS print.
package info

import (
	"context"
	_ "embed" // For the script.
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
)

// Facts runs a kinds.Info.
var Facts = jobs.ReadOnly(observe)

//go:embed info.sh
var script string

func observe(ctx context.Context, job jobs.Job, _ kinds.Info) (kinds.InfoState, error) {
	output, err := job.Query(ctx, script)
	if err != nil {
		return kinds.InfoState{}, err
	}
	state := parse(string(output.Stdout))
	output.Stdout = nil // It holds /etc/passwd, which no error should quote.
	return state, output.Err("gather facts")
}

// sections is the script's output by name.
type sections map[string]string

func parse(printed string) (state kinds.InfoState) {
	all := sections{}
	for section := range strings.SplitSeq(printed, "\x00") {
		name, text, _ := strings.Cut(section, "\n")
		all[name] = text
	}
	if _, isMac := all["sw_vers"]; isMac {
		state = parseMacOS(all)
	} else {
		state = parseLinux(all)
	}
	if uname := strings.Fields(all["uname"]); len(uname) == 4 {
		state.Hostname, state.Kernel, state.Arch = uname[1], uname[2], uname[3]
		state.FQDN = qualify(state.Hostname, all["hosts"])
	}
	state.CPUs = number(all["cpus"])
	return state
}

// qualify finds the full form of a host's name in /etc/hosts.
func qualify(hostname, hosts string) string {
	if strings.Contains(hostname, ".") {
		return hostname
	}
	var canonical []string
	for _, line := range lines(hosts) {
		line, _, _ = strings.Cut(line, "#")
		names := strings.Fields(line)
		if len(names) < 2 {
			continue
		}
		for _, name := range names[1:] {
			short, domain, _ := strings.Cut(name, ".")
			switch {
			case !strings.EqualFold(short, hostname):
			case domain == "":
				canonical = append(canonical, names[1])
			case slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, hostname) }):
				// Without the short name beside it, this could be a namesake in another domain.
				return name
			}
		}
	}
	for _, name := range canonical {
		if strings.Contains(name, ".") && !strings.HasPrefix(name, "localhost") {
			return name
		}
	}
	return hostname
}

// lines leaves out blank lines and comments, and trims the rest.
func lines(text string) (all []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			all = append(all, line)
		}
	}
	return all
}

// after returns the word that follows key, or "".
func after(words []string, key string) string {
	if at := slices.Index(words, key); at >= 0 && at+1 < len(words) {
		return words[at+1]
	}
	return ""
}

// number is 0, which stands for unknown, unless text is a number.
func number(text string) int64 {
	value, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return value
}
