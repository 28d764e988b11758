package pkg

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// rpm is dnf or yum. Where yum is more than another name of dnf, it lacks repoquery and its install never downgrades.
type rpm struct{ name schemas.PkgManager }

const rpmProgram = `"$program" -y --setopt=exit_on_lock=True`

var (
	rpmBusy   = regexp.MustCompile(`already locked by|can't create transaction lock.*temporarily|Could not run transaction.*lock|holding the yum lock|Existing lock|Failed to obtain rpm transaction lock`)
	rpmMissed = regexp.MustCompile(`No match for argument|No package .* available|nothing provides|Error downloading packages|Failed to download packages`)
	rpmArch   = regexp.MustCompile(`\.(noarch|x86_64|i[3-6]86|aarch64|armv7hl|ppc64(le)?|s390x|riscv64)$`)
	// yumRow is name.arch, version and repository. A long row is wrapped.
	yumRow = regexp.MustCompile(`(?m)^(\S+)\.(\w+)\s+(\S+-\S+)\s+\S+`)
)

// traits has no test for a stale index: both fetch that of a repository that is new or has expired.
func (r rpm) traits() traits {
	return traits{
		locate:  "program=" + string(r.name) + `; command -v "$program" >/dev/null && command -v rpm >/dev/null`,
		refresh: rpmProgram + " clean expire-cache",
		busy:    rpmBusy, missed: rpmMissed,
	}
}

func cutArch(name string) (bare, dotArch string) {
	dotArch = rpmArch.FindString(name)
	return strings.TrimSuffix(name, dotArch), dotArch
}

// installedScript cannot go by the exit code, which also counts the names that are not installed.
func (rpm) installedScript(names []string) string {
	return `all=$(rpm -q --qf '%{NAME}|%{ARCH}|%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}|[%{PROVIDENAME} ]\n' --whatprovides` +
		words(mapped(names, func(name string) string { bare, _ := cutArch(name); return bare })) + ` 2>&1) ||
	case $all in *'error: '*) false ;; *'no package provides'*) ;; *) false ;; esac || { printf '%s\n' "$all" >&2; exit 1; }
printf '%s\n' "$all"`
}

func (rpm) parseInstalled(listing string) (entries []entry) {
	for line := range strings.Lines(listing) {
		if row := strings.Split(line, "|"); len(row) == 4 {
			entries = append(entries, entry{
				names: []string{row[0], row[0] + "." + row[1]}, version: strings.TrimPrefix(row[2], "0:"), provides: strings.Fields(row[3]),
			})
		}
	}
	return entries
}

func (r rpm) offers(ctx context.Context, s *session, patterns []string) (map[string]schemas.PkgOffer, error) {
	query := ` -q repoquery --qf '%{name}.%{arch} %{evr} %{repoid}\n'`
	if r.name == schemas.Yum {
		query = " -q --showduplicates list available"
	}
	output, err := s.ask(ctx, rpmProgram+query+words(patterns))
	if err != nil || bytes.Contains(output.Stderr, []byte("No matching")) {
		return nil, err
	}
	offers := map[string]schemas.PkgOffer{}
	for _, row := range yumRow.FindAllStringSubmatch(string(output.Stdout), -1) {
		name, arch, version := row[1], row[2], strings.TrimPrefix(row[3], "0:")
		if arch == "src" {
			continue
		}
		if addOffer(offers, name, version); slices.Contains(patterns, name+"."+arch) {
			addOffer(offers, name+"."+arch, version)
		}
	}
	return offers, output.Err("read the package index")
}

func (r rpm) installScript(targets []target) string {
	var up, down []string
	for _, t := range targets {
		spelt := t.name
		if bare, dotArch := cutArch(t.name); t.version != "" {
			spelt = bare + "-" + t.version + dotArch
		}
		if r.name == schemas.Yum && t.replaces() && r.name.Compare(t.version, t.from.Version) < 0 {
			down = append(down, spelt)
		} else {
			up = append(up, spelt)
		}
	}
	var steps []string
	if len(up) > 0 {
		strict := ""
		if r.name == schemas.Yum {
			strict = " --setopt=skip_missing_names_on_install=False"
		}
		steps = append(steps, rpmProgram+strict+" install"+words(up))
	}
	if len(down) > 0 {
		steps = append(steps, rpmProgram+" downgrade"+words(down))
	}
	return strings.Join(steps, " && ")
}

func (rpm) objection(ctx context.Context, s *session, names []string) (string, error) {
	output, err := s.ask(ctx, "rpm -e --test --allmatches"+words(names))
	switch {
	case err != nil:
		return "", err
	case bytes.Contains(output.Stderr, []byte("is needed by")):
		return output.Tail(), nil
	}
	return "", output.Err("remove " + list(names))
}

// removeScript leaves what the packages depended on, which another resource may have found there.
func (rpm) removeScript(names []string) string {
	return rpmProgram + " --setopt=clean_requirements_on_remove=False remove" + words(names)
}
