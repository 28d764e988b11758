// Package info gathers the facts of a host: a script for each kind, and parsers for what Linux and macOS print.
package info

import (
	"cmp"
	"context"
	_ "embed" // For the script.
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Facts runs a kinds.Info.
var Facts = jobs.ReadOnly(observe)

var (
	//go:embed sections.sh
	sectionsScript string
	//go:embed info.sh
	script string
)

const exitOtherSystem = 100

func observe(ctx context.Context, job jobs.Job, _ kinds.Info) (kinds.InfoState, error) {
	output, err := job.Query(ctx, sectionsScript+script)
	if output.ExitCode == exitOtherSystem {
		return kinds.InfoState{}, schemas.Failf(schemas.CodeUnsupported,
			"facts can be gathered only on Linux and macOS, and the host runs %.40q; ask it with the system_cmd data source", output.Stdout)
	}
	return parse(string(output.Stdout)), cmp.Or(err, output.ErrOnly().Err("gather facts"))
}

// sections is the script's output by name.
type sections map[string]string

func parseSections(printed string) sections {
	all := sections{}
	for section := range strings.SplitSeq(printed, "\x00") {
		name, text, _ := strings.Cut(section, "\n")
		all[name] = text
	}
	return all
}

func parse(printed string) (state kinds.InfoState) {
	all := parseSections(printed)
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
	for _, line := range texts.Significant(hosts) {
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
