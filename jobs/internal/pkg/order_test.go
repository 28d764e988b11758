package pkg_test

import (
	"strconv"
	"strings"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
)

// oracles have the syntax of a manager's versions, and a script that has the manager compare each line's two: -1, 0 or 1.
// Few characters make many near ties.
var oracles = map[kinds.PkgManager]struct{ syntax, script string }{
	kinds.Apt: {
		`([01]:)?[12](\.|0|1|9|10|a|Z|~|\+){0,4}(-[01a~][1.~]?){0,2}`,
		`while read -r a b; do
	if dpkg --compare-versions "$a" lt "$b"; then echo -1; elif dpkg --compare-versions "$a" gt "$b"; then echo 1; else echo 0; fi
done`,
	},
	kinds.Dnf: {
		`([01]:)?[12](\.|0|1|9|10|a|Z|~|\^|_){0,4}-[12](\.|1|el|~|\^){0,2}`,
		`python3 -c 'import rpm, sys
for line in sys.stdin: a, b = map(rpm.ver, line.split()); print((a > b) - (a < b))'`,
	},
	kinds.Zypper: {
		`([01]:)?[12](\.|0|1|9|10|a|Z|~|\^|_){0,4}-[12](\.|1|el|~|\^){0,2}`,
		`rpm -E '%{lua: for line in io.lines() do local a, b = line:match("(%S+) (%S+)"); print(rpm.vercmp(a, b) .. "\n") end}'`,
	},
	kinds.Pacman: {
		`([01]:)?[12](\.|0|1|9|10|a|Z|rc|\+|_){0,4}(-[12](\.1)?)?`,
		`while read -r a b; do vercmp "$a" "$b"; done`,
	},
	kinds.Apk: {
		`[12](\.(0|1|01|9|10)){0,2}[ab]?(_(alpha|beta|pre|rc|cvs|svn|git|hg|p)(0|2|10)?){0,2}(~[1a]{1,2})?(-r(0|2|10))?`,
		`while read -r a b; do apk version -t "$a" "$b"; done | sed 's/</-1/; s/=/0/; s/>/1/'`,
	},
	kinds.Brew: {
		`[12](\.(0|1|9|10)){0,2}([.-]?(alpha|beta|a|b|pre|rc|RC|p|post|x)(0|2|10)?){0,2}(_[12])?`,
		`runuser -u ` + packages.BrewOwner + ` -- env -C / HOMEBREW_NO_AUTO_UPDATE=1 ` + packages.BrewPrefix + `/bin/brew ruby -e '
STDIN.each_line { |line| puts line.split.map { PkgVersion.parse(_1) }.reduce(:<=>) }'`,
	},
}

func (s *stage) ordersVersionsAsTheManagerDoes() {
	const count = 30
	oracle := oracles[s.manager]
	// The recording has the versions too, so that it outlives a change in how they are generated.
	var generated []string
	for seed := range count {
		generated = append(generated, rapid.StringMatching(oracle.syntax).Example(seed))
	}
	s.arrange(jobs.Script("echo %s >/tmp/versions", strings.Join(generated, " ")))
	versions := strings.Fields(string(s.exchange("root", "cat /tmp/versions").Stdout))
	output := s.exchange("root", `set -- $(cat /tmp/versions); for a; do for b; do echo "$a $b"; done; done | `+oracle.script)
	verdicts := strings.Fields(string(output.Stdout))
	if len(verdicts) != count*count {
		s.t.Fatalf("got %d verdicts: %s", len(verdicts), output.Tail())
	}
	for i, a := range versions {
		for j, b := range versions {
			verdict := verdicts[i*count+j]
			if s.manager == kinds.Brew && verdict != "0" && verdict == verdicts[j*count+i] {
				continue // Homebrew holds each of 1.0_1 and 1.alpha_2 to be the older.
			}
			if got := s.manager.Versions().Compare(a, b); strconv.Itoa(got) != verdict {
				s.t.Errorf("%s against %s: got %d; the manager says %s", a, b, got, verdict)
			}
		}
	}
}
