package system_test

import (
	"os"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// useRedHats puts the program that TFSYSTEM_TEST_ALTERNATIVES names, if any, in the place of Debian's.
func useRedHats(r rig.Rig) {
	if file := os.Getenv("TFSYSTEM_TEST_ALTERNATIVES"); file != "" {
		program, err := os.ReadFile(file)
		r.Must(err)
		r.Must(r.Host.WriteFile("/usr/bin/update-alternatives", program, 0o755))
	}
}

// register makes a group with a follower, and the choices low and high in /opt/NAME. It sets $n to the name.
func register(name string) string {
	return jobs.Script(`n=%s; mkdir "/opt/$n"
add() {
	echo $1 >"/opt/$n/$1"; echo $1 >"/opt/$n/$1.doc"
	update-alternatives --install "/srv/$n" "$n" "/opt/$n/$1" $2 --slave "/srv/$n.doc" "$n.doc" "/opt/$n/$1.doc" >/dev/null
}
add low 1; add high 2
`, name)
}

func describe(name string) string {
	return jobs.Script(`n=%s; cat "/srv/$n" "/srv/$n.doc"; update-alternatives --display "$n" | head -1 | grep -o 'auto\|manual'`, name)
}

func choose(name, choice string) kinds.Alternative {
	return kinds.Alternative{Name: kinds.AlternativeName(name), Path: field.FilePath("/opt/" + name + "/" + choice)}
}

func TestAlternativeConforms(t *testing.T) {
	const odd = `a'$(id)";*`
	path := []schemas.Drift{"path"}
	jobstest.Run(t, "alternative", []jobstest.Case{{
		Name: "from auto mode", Needs: jobstest.Apt, Prepare: useRedHats,
		Given: register("one"),
		Spec:  choose("one", "low"), Drift: path,
		Probe: describe("one"), Want: "low low manual",
		Damage: []jobstest.Damage{
			{Script: "update-alternatives --auto one", Drift: path},
			{Script: "ln -sf /opt/one/high /etc/alternatives/one", Drift: path},
			{Script: "ln -sf /etc/passwd /etc/alternatives/one", Drift: path},
			{Script: "ln -sf /nowhere /etc/alternatives/one", Drift: path},
			{Script: "rm /etc/alternatives/one", Drift: path},
			{Script: "ln -sf /opt/one/high /srv/one", Drift: []schemas.Drift{"the link /srv/one"}},
			{Script: "rm /srv/one.doc /etc/alternatives/one.doc", Drift: []schemas.Drift{"the link /etc/alternatives/one.doc", "the link /srv/one.doc"}},
		},
	}, {
		Name: "right, but not pinned", Needs: jobstest.Apt, Prepare: useRedHats,
		Given: register("two"),
		Spec:  choose("two", "high"), Drift: []schemas.Drift{"not pinned"},
		Probe: describe("two"), Want: "high high manual",
		Damage: []jobstest.Damage{{Script: "update-alternatives --auto two", Drift: []schemas.Drift{"not pinned"}}},
	}, {
		Name: "from a manual choice, with a name that a shell would read", Needs: jobstest.Apt, Prepare: useRedHats,
		Given: register(odd) + `update-alternatives --set "$n" "/opt/$n/low"`,
		Spec:  choose(odd, "high"), Drift: path,
		Probe: describe(odd), Want: "high high manual",
		Damage: []jobstest.Damage{{Script: jobs.Script("rm /srv/%s", odd), Drift: []schemas.Drift{"the link /srv/" + odd}}},
	}, {
		Name: "a later change by hand is not what was found", Needs: jobstest.Apt, Prepare: useRedHats,
		Given: register("three") + "update-alternatives --set three /opt/three/low; rm /srv/three",
		Spec:  choose("three", "low"), Drift: []schemas.Drift{"the link /srv/three"},
		Probe: describe("three"), Want: "low low manual",
		Damage: []jobstest.Damage{{Script: "update-alternatives --set three /opt/three/high", Drift: path}},
		Leaves: []string{"/srv/three"}, Undone: "low low manual",
	}})
}

func TestAlternativeRefusals(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	useRedHats(r)
	r.Prints(register("tool"), "")
	r.Refuses(choose("tol", "low"), " tool")
	r.Refuses(choose("tool", "other"), "/opt/tool/high")
	r.Prints("rm /srv/tool; echo mine >/srv/tool", "")
	r.Refuses(choose("tool", "low"), "/srv/tool is not a symbolic link")
	r.Prints(describe("tool"), "mine\nhigh\nauto\n")
	r.Prints("rm /usr/bin/update-alternatives", "")
	r.Refuses(choose("tol", "low"), "the host has no update-alternatives")
}

func TestAnUndoWhoseChoiceHasGoneBringsAutoMode(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	useRedHats(r)
	r.Prints(register("tool"), "")
	r.Changes(choose("tool", "low"))
	undo := choose("tool", "gone")
	undo.Base = catalog.Base{Undo: true}
	r.Changes(undo)
	r.Prints(describe("tool"), "high\nhigh\nauto\n")
}

func TestAlternativeWaitsForThePackageManager(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	useRedHats(r)
	r.Prints(register("tool")+`rpm --initdb
python3 -c 'import fcntl, os, sys, time
held = [open(name, "a") for name in sys.argv[1:]]
for file in held: fcntl.lockf(file, fcntl.LOCK_EX)
open("/run/held", "w")
while os.path.exists("/run/held"): time.sleep(0.1)' /var/lib/dpkg/lock-frontend "$(rpm --eval '%{_rpmlock_path}')" >/dev/null 2>&1 &`, "")
	r.AwaitFile("/run/held")
	request := r.Request(schemas.Converge, choose("tool", "low"))
	request.Timeout = 3 * time.Second
	r.ExpectFailure(r.Do(request), schemas.CodeTimeout)
	r.Prints(describe("tool")+"; rm /run/held", "high\nhigh\nauto\n")
	r.Changes(choose("tool", "low"))
}
