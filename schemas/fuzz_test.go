package schemas_test

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/crontab"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/pkgversion"
	"terraform.local/tfsystem/schemas/pypkg"
)

func FuzzEndpoint(f *testing.F) {
	for _, seed := range []string{"web1", "a@b@web1:22", "[fe80::1%eth0]:22", "::1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		endpoint, err := schemas.ParseEndpoint(text)
		if err != nil || len(text) > 200 {
			return
		}
		// What is dialled must be what was read, and no option to a ProxyCommand.
		dialled := net.JoinHostPort(endpoint.Name, strconv.Itoa(max(endpoint.Port, 1)))
		if again, err := schemas.ParseEndpoint(dialled); err != nil || again.Name != endpoint.Name || endpoint.Name[0] == '-' {
			t.Fatalf("%q is read as %+v, and %q as %+v, %v", text, endpoint, dialled, again, err)
		}
	})
}

func FuzzCronEntry(f *testing.F) {
	f.Add("backup", "*/5 1-3 * jan 7", "date +%s # \\", "it's", "")
	f.Add("a]#", "@daily", `export A='b'; eval "$(printf '\045')"`, "", "file")
	f.Fuzz(func(t *testing.T, name, schedule, command, value, file string) {
		address := kinds.Cron{Name: kinds.CronName(name), File: kinds.CronFile(file)}
		spec := address
		if spec.Schedule, spec.Command = crontab.Schedule(schedule), kinds.CronCommand(command); value != "" {
			spec.Env = map[string]string{"V": value}
		}
		for _, dialect := range []crontab.Dialect{crontab.Vixie, crontab.BusyBox} {
			address.Read(command, dialect) // A line edited by hand can hold anything.
			if field.Validate(spec) != nil {
				continue
			}
			line := spec.Entry().Line(dialect)
			if !spec.Entry().Labels(line) || strings.ContainsAny(line, "\r\n\x00") {
				t.Fatalf("%+v is written as %q", spec, line)
			}
			if read := address.Read(line, dialect); read.Entry().Line(dialect) != line {
				t.Fatalf("%q is read as %+v, which is written as %q", line, read, read.Entry().Line(dialect))
			}
			if parsed := kinds.ParseCronKey(spec.Key()); parsed.Name != spec.Name || parsed.File != spec.File {
				t.Fatalf("the key %q is read as %+v", spec.Key(), parsed)
			}
		}
	})
}

func FuzzPkgVersionOrder(f *testing.F) {
	f.Add("1:2.0~rc1-3", "2.0^git1-1.el9", "1.02_p1-r2")
	f.Add("HEAD-1a", "1.0beta2_1", "1.0.post1")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		if pkgversion.Version(a).Check() != nil || pkgversion.Version(b).Check() != nil {
			return
		}
		for _, manager := range []kinds.PkgManager{kinds.Apt, kinds.Dnf, kinds.Apk, kinds.Brew} {
			m := manager.Versions()
			order := m.Compare(a, b)
			if order != -m.Compare(b, a) || m.Compare(a, a) != 0 || !m.Matches(a, pkgversion.Version(a)) || m.Satisfies(a, pkgversion.Constraint(">= "+b)) != (order >= 0) {
				t.Fatalf("%s orders %q and %q as %d, and the other way as %d", manager, a, b, order, m.Compare(b, a))
			}
			// Only dpkg's order is total: the others pass over parts that one side lacks.
			if manager == kinds.Apt && order <= 0 && m.Compare(b, c) <= 0 && m.Compare(a, c) > 0 {
				t.Fatalf("%q, %q and %q go round in a circle", a, b, c)
			}
		}
	})
}

func FuzzPythonNames(f *testing.F) {
	f.Add("Foo_Bar[a, B.c]", "v01!1.0.0-RC.1-2dev+Ubuntu-01")
	f.Fuzz(func(t *testing.T, requirement, version string) {
		if pypkg.CheckRequirement(requirement) == nil {
			plain := pypkg.ParseRequirement(requirement).String()
			if pypkg.CheckRequirement(plain) != nil || pypkg.ParseRequirement(plain).String() != plain || plain[0] == '-' {
				t.Fatalf("%q is read as %q", requirement, plain)
			}
		}
		if plain := pypkg.Specifier(version).Clean(); pypkg.Specifier(version).Check() == nil {
			if pypkg.Specifier(plain).Clean() != plain || pypkg.Specifier(version).Exact() != "" && !pypkg.Specifier(version).Allows(plain) {
				t.Fatalf("%q is read as %q, and that as %q", version, plain, pypkg.Specifier(plain).Clean())
			}
		}
	})
}
