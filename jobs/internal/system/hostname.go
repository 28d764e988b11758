package system

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Hostname runs a kinds.Hostname.
var Hostname = jobs.Convergent(observeHostname, convergeHostname)

// hostsMark ends the line that gives the name an address.
const hostsMark = " # tfsystem[hostname]"

func observeHostname(ctx context.Context, job jobs.Job, spec kinds.Hostname) (state kinds.HostnameState, err error) {
	printed, err := jobs.Must(ctx, job.Query, "read the host name", "uname -s && uname -n")
	if err != nil {
		return state, err
	}
	kernel, live, _ := strings.Cut(strings.TrimSuffix(printed, "\n"), "\n")
	if kernel != "Linux" {
		return state, schemas.Failf(schemas.CodeUnsupported, "the name can be managed only on Linux; use system_cmd on this host")
	}
	file, err := jobs.ReadConfig(ctx, job, kinds.HostnameFile)
	if err != nil {
		return state, err
	}
	hosts, err := jobs.ReadConfig(ctx, job, kinds.HostsFile)
	if err != nil {
		return state, err
	}
	job.ExpectLabels(schemas.Present, file.Path)
	name := cmp.Or(string(spec.Name), live)
	state.Live, state.Boot = live, cmp.Or(texts.Significant(file.Text())...)
	state.Listed, state.Resolves = readHosts(hosts.Text(), name)
	if state.Resolves || state.Listed == name || spec.Restore != nil {
		return state, nil
	}
	// A name that DNS knows must keep the address at which others reach the host.
	output, err := job.Query(ctx, jobs.Script("getent hosts -- %s", name))
	state.Resolves = output.ExitCode == 0
	return state, err
}

func convergeHostname(ctx context.Context, job jobs.Job, spec kinds.Hostname, found kinds.HostnameState) error {
	if err := jobs.RequireRoot(ctx, job, "change the host name"); err != nil {
		return err
	}
	names, listed := spec.Wanted(found)
	// The line comes first, so that no sudo meets a name that does not resolve.
	if err := setListed(ctx, job, listed); err != nil {
		return err
	}
	err := setLiveName(ctx, job, found.Live, names.Live)
	if err == nil && found.Boot != names.Boot {
		err = jobs.PutConfig(ctx, job, kinds.HostnameFile, strings.TrimLeft(names.Boot+"\n", "\n"), 0)
	}
	if err != nil {
		// A failed create leaves no record for a destroy to go by. If this fails too, the first failure says more.
		_ = setLiveName(ctx, job, names.Live, found.Live)
		_ = setListed(ctx, job, found.Listed)
	}
	return err
}

// setLiveName does without hostnamectl, which needs D-Bus. systemd reads the name from the kernel and from the file.
func setLiveName(ctx context.Context, host jobs.Host, from, to string) error {
	if from == to {
		return nil
	}
	output, err := host.Change(ctx, jobs.Script(`name=%s
said=$({ printf '%%s\n' "$name" | cat >/proc/sys/kernel/hostname; } 2>&1) || hostname -- "$name" || { echo "$said" >&2; exit 1; }`, to))
	if err == nil && output.ExitCode != 0 {
		return schemas.Failf(schemas.CodeHost, "the kernel does not let this host change its name, as in most containers; name it where it is made").
			WithDetail(output.Tail())
	}
	return err
}

func setListed(ctx context.Context, host jobs.Host, name string) error {
	return jobs.EditConfig(ctx, host, kinds.HostsFile, func(text string) string { return withListed(text, name) }, 0)
}

func isOurs(line string) bool { return strings.HasSuffix(strings.TrimSpace(line), hostsMark) }

// isAddress tells the lines that the resolver reads. One behind a byte order mark is not among them.
func isAddress(field string) bool {
	_, err := netip.ParseAddr(field)
	return err == nil
}

// readHosts returns the name on our line, and whether another line has name.
func readHosts(text, name string) (listed string, elsewhere bool) {
	for line := range strings.Lines(text) {
		entry, _, _ := strings.Cut(line, "#")
		switch fields := strings.Fields(entry); {
		case len(fields) < 2 || !isAddress(fields[0]):
		case isOurs(line):
			listed = fields[1]
		case slices.ContainsFunc(fields[1:], func(alias string) bool { return strings.EqualFold(alias, name) }):
			elsewhere = true
		}
	}
	return listed, elsewhere
}

// withListed gives our line this name, or takes it out if that is empty.
func withListed(text, name string) string {
	if listed, _ := readHosts(text, name); listed == name {
		return text
	}
	others := strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), isOurs), "")
	if name == "" {
		return others
	}
	if short, _, qualified := strings.Cut(name, "."); qualified {
		name += " " + short
	}
	return texts.Terminated(others) + "127.0.1.1 " + name + hostsMark + "\n"
}
