package kinds_test

import (
	"testing"

	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/pkgversion"
)

func checkAs[T interface {
	~string
	field.Checker
}](text string) error {
	return T(text).Check()
}

func TestPkgInput(t *testing.T) {
	for _, c := range []struct {
		check     func(string) error
		good, bad []string
	}{
		{
			checkAs[kinds.PkgName],
			[]string{"R", "g++", "libc6:i386", "glibc.i686", "perl(Foo::Bar)", "so:libc.so.1", "python@3.13", "user/tap/formula"},
			[]string{"", "-y", "nginx-", "nginx=1.2", "a b", "a,b", "a\n", "php*", "./a", "a.deb", "nginx/stable", "@group", "$(id)"},
		},
		{checkAs[pkgversion.Version], []string{"1", "1:1.0~rc1+dfsg-2", "1.0^git1", "1.0_p1-r0"}, []string{"", "latest", ">= 1", "1.*", "1\n", "-1"}},
		{checkAs[pkgversion.Constraint], []string{">= 1.24, < 2", "1.0", "!=1:2~a\r\n"}, []string{"", "~> 1.2", ">= 1 < 2", ">= 1,", "=> 1"}},
		{checkAs[kinds.PkgPattern], []string{"*", "php8.?-*", "g++*"}, []string{"", "-*", "[a-z]", "^a", "a b"}},
	} {
		for _, text := range c.good {
			if err := c.check(text); err != nil {
				t.Errorf("%q: %v", text, err)
			}
		}
		for _, text := range c.bad {
			if c.check(text) == nil {
				t.Errorf("%q was accepted", text)
			}
		}
	}
}

// The orderings themselves are checked against the managers, in package jobs/internal/pkg.
func TestPkgVersions(t *testing.T) {
	matches := func(m kinds.PkgManager, version, wanted string) bool {
		return m.Versions().Matches(version, pkgversion.Version(wanted))
	}
	satisfies := func(m kinds.PkgManager, version, wanted string) bool {
		return m.Versions().Satisfies(version, pkgversion.Constraint(wanted))
	}
	for _, c := range []struct {
		test            func(kinds.PkgManager, string, string) bool
		manager         kinds.PkgManager
		version, wanted string
		want            bool
	}{
		{matches, kinds.Apt, "1:1.24.0-2", "1.24.0", true},
		{matches, kinds.Apt, "1:1.24.0-2", "1.24", false},
		{matches, kinds.Apt, "1:1.24.0-2", "1.24.0-3", false},
		{matches, kinds.Apt, "1:1.24.0-2", "2:1.24.0", false},
		{matches, kinds.Dnf, "1.0-1.el9", "0:1.0-1.el9", true},
		{matches, kinds.Apk, "1.0_p1-r3", "1.0_p1", true},
		{matches, kinds.Apk, "1.0_p1-r3", "1.0", false},
		{matches, kinds.Brew, "1.0_2", "1.0", true},
		{satisfies, kinds.Apt, "1.24", ">= 1.24, < 2", true},
		{satisfies, kinds.Apt, "2", ">= 1.24, < 2", false},
		{satisfies, kinds.Apt, "1.9", ">= 1.24, < 2", false},
		{satisfies, kinds.Apt, "2~rc1", "> 1.24, < 2", true},
		{satisfies, kinds.Apt, "1:1.30", "< 2", false},
		{satisfies, kinds.Apt, "1.0-1", "<= 1.0", false},
		{satisfies, kinds.Dnf, "1.0-1", "<= 1.0", true},
		{satisfies, kinds.Dnf, "1.0-1", "> 1.0", false},
		{satisfies, kinds.Dnf, "1.0-1", "!= 1.0", false},
		{satisfies, kinds.Apk, "2.0_rc1", "!= 2.0, < 2.0", true},
		{satisfies, kinds.Brew, "2.0", "2", true},
		{satisfies, kinds.Brew, "2.1", "= 2", false},
	} {
		if got := c.test(c.manager, c.version, c.wanted); got != c.want {
			t.Errorf("%s: %s against %q: got %v", c.manager, c.version, c.wanted, got)
		}
	}
}
