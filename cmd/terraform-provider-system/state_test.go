package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

var stateSeed = flag.Uint64("state-seed", 2, "the seed of TestStateEqualsHosts")

const randomConfig = `
variable "things" {}

provider "system" { sudo = true }

locals {
  of = { for kind in ["group", "user", "dir", "file", "line", "cron"] : kind => { for id, thing in var.things : id => thing if thing.kind == kind } }
}

resource "system_group" "all" {
  for_each = local.of.group
  host     = each.value.host
  name     = each.value.key
}

resource "system_user" "all" {
  for_each    = local.of.user
  host        = each.value.host
  name        = each.value.key
  shell       = each.value.shell
  groups      = each.value.groups
  create_home = false
  depends_on  = [system_group.all]
}

resource "system_dir" "all" {
  for_each  = local.of.dir
  host      = each.value.host
  path      = each.value.key
  mode      = each.value.mode
  recursive = true
}

resource "system_file" "all" {
  for_each   = local.of.file
  host       = each.value.host
  path       = each.value.key
  ensure     = each.value.ensure
  content    = each.value.content
  mode       = each.value.mode
  owner      = each.value.owner
  on_destroy = each.value.on_destroy
  depends_on = [system_dir.all]
}

resource "system_file_line" "all" {
  for_each = local.of.line
  host     = each.value.host
  path     = "/srv/lines"
  line     = "${each.value.key}=${each.value.value}"
  match    = "^${each.value.key}="
  create   = true
}

resource "system_cron" "all" {
  for_each = local.of.cron
  host     = each.value.host
  file     = "random"
  name     = each.value.key
  schedule = each.value.schedule
  command  = "true ${each.value.key}"
}
`

// survey prints a line for each thing of randomConfig. After a tab comes what the history keeps sealed.
const survey = `
for path in /srv/d?; do [ ! -e $path ] || stat -c 'dir %n %a' $path; done
for path in /srv/d?/f?; do [ ! -e $path ] || printf '%s\t%s\n' "$(stat -c 'file %n %a %U' $path)" "$(cat $path)"; done
[ ! -e /srv/lines ] || awk '{ print "file_line /srv/lines\t" $0 }' /srv/lines
[ ! -e /etc/cron.d/random ] || awk '/^@/ { print "cron /etc/cron.d/random:" $4, $1 }' /etc/cron.d/random
awk -F: '/^g[0-9]:/ { print "group", $1, $3 }' /etc/group
awk -F: '/^u[0-9]:/ { print $1, $3, $7 }' /etc/passwd | while read -r name rest; do
	echo user $name $rest $(id -nG $name | tr ' ' '\n' | grep '^g' | sort)
done
`

// dice configures hosts at random. A thing is redrawn in half of the rounds.
type dice struct {
	*rand.Rand
	things map[string]map[string]any
}

func (d dice) pick(choices ...any) any { return choices[d.IntN(len(choices))] }

// draw reports whether the thing is now in the configuration.
func (d dice) draw(host, kind, key string, possible bool, attributes map[string]any) bool {
	id := host + " " + key
	attributes["host"], attributes["kind"], attributes["key"] = host, kind, key
	if roll := d.IntN(6); !possible || roll == 0 {
		delete(d.things, id)
	} else if roll < 3 || d.things[id] == nil || kind == "user" {
		d.things[id] = attributes
	}
	return d.things[id] != nil
}

func (d dice) configure(host string) {
	groups := []string{}
	for _, n := range []string{"0", "1"} {
		if d.draw(host, "group", "g"+n, true, map[string]any{}) && d.IntN(2) == 0 {
			groups = append(groups, "g"+n)
		}
		d.draw(host, "user", "u"+n, true, map[string]any{"shell": d.pick("/bin/sh", "/bin/false"), "groups": groups})
		d.draw(host, "line", "k"+n, true, map[string]any{"value": d.pick("1", "2", "3")})
		d.draw(host, "cron", "c"+n, true, map[string]any{"schedule": d.pick("@daily", "@weekly")})
		hasDir := d.draw(host, "dir", "/srv/d"+n, true, map[string]any{"mode": d.pick(nil, "0750", "0711")})
		for _, name := range []string{"/f0", "/f1"} {
			d.draw(host, "file", "/srv/d"+n+name, hasDir, map[string]any{
				"ensure": d.pick("present", "present", "present", "absent"), "content": d.pick(nil, "one", "two"),
				"mode": d.pick(nil, "0600", "0640"), "owner": d.pick(nil, "plain"), "on_destroy": d.pick(nil, "keep"),
			})
		}
	}
}

// drift damages only what the configuration has, so that the next apply repairs it.
func (d dice) drift(host string) (script string) {
	for _, id := range slices.Sorted(maps.Keys(d.things)) {
		if thing := d.things[id]; thing["host"] == host && d.IntN(4) == 0 {
			damage := map[any]string{
				"file": "rm -f %s", "line": "sed -i '/^%s=/s/$/0/' /srv/lines", "cron": "sed -i '/true %s/d' /etc/cron.d/random", "user": "userdel %s",
			}[thing["kind"]]
			if damage != "" {
				script += fmt.Sprintf(damage, thing["key"]) + " 2>/dev/null || true\n"
			}
		}
	}
	return script
}

// historian compares tfsystem's answers with surveys.
type historian struct {
	*testing.T
	w *scenario.Workspace
	// contents has what each digest has stood for.
	contents map[string]string
}

func (h historian) tfsystem(args ...string) string {
	h.Helper()
	var stderr strings.Builder
	command := exec.Command(filepath.Join(scenario.BinDir(), "tfsystem"), args...)
	command.Dir, command.Env, command.Stderr = h.w.Dir, h.w.Env, &stderr
	stdout, err := command.Output()
	if err != nil {
		h.Fatalf("tfsystem %s: %v\n%s%s", args, err, stdout, &stderr)
	}
	return string(stdout)
}

func (h historian) run(host *lab.Host, script string) []string {
	h.Helper()
	printed, err := host.Run(script)
	if err != nil {
		h.Fatal(err)
	}
	return slices.Sorted(strings.Lines(printed))
}

// recorded is the state in the form of a survey, and the digest of each file's content.
func (h historian) recorded(host, at string) (lines []string, digests map[string]string) {
	digests = map[string]string{}
	for line := range strings.Lines(h.tfsystem("state", "--json", "--host", host, "--at", at)) {
		var thing struct {
			Kind, Key, State string
			Spec             struct {
				Mode, Owner, Content, Shell, Schedule string
				Groups                                []string
				ID                                    int `json:"former_id"`
			}
		}
		if err := json.Unmarshal([]byte(line), &thing); err != nil {
			h.Fatal(err)
		}
		spec := thing.Spec
		text := strings.TrimSpace(thing.Kind + " " + thing.Key + " " + map[string]string{
			"dir": cmp.Or(spec.Mode, "0755")[1:], "file": cmp.Or(spec.Mode, "0644")[1:] + " " + cmp.Or(spec.Owner, "root"), "cron": spec.Schedule,
			"group": fmt.Sprint(spec.ID), "user": fmt.Sprintf("%d %s %s", spec.ID, spec.Shell, strings.Join(spec.Groups, " ")),
		}[thing.Kind])
		if thing.State == "present" {
			lines, digests[text] = append(lines, text), spec.Content
		}
	}
	slices.Sort(lines)
	return lines, digests
}

func (h historian) expect(host, at string, surveyed []string) {
	h.Helper()
	recorded, digests := h.recorded(host, at)
	var held []string
	for _, line := range surveyed {
		text, content, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if held = append(held, text); strings.HasPrefix(text, "file ") {
			if earlier, seen := h.contents[digests[text]]; seen && earlier != content {
				h.Errorf("%s at %s: %s holds %q, and has the digest of %q", host, at, text, content, earlier)
			}
			h.contents[digests[text]] = content
		}
	}
	if !slices.Equal(held, recorded) {
		h.Fatalf("%s at %s held\n%s\nbut the state is\n%s", host, at, strings.Join(held, "\n"), strings.Join(recorded, "\n"))
	}
}

func TestStateEqualsHosts(t *testing.T) {
	t.Parallel()
	const rounds, pruned = 6, 3
	w := scenario.NewWorkspace(t, scenario.Terraform)
	h := historian{t, w, map[string]string{"": ""}}
	d := dice{rand.New(rand.NewPCG(*stateSeed, 0)), map[string]map[string]any{}}
	names := []string{"a", "b"}
	hosts := map[string]*lab.Host{"a": w.Host("a", lab.Options{}), "b": w.Host("b", lab.Options{})}
	w.WriteFile("main.tf", randomConfig)

	var moments []string
	surveys := map[string][][]string{}
	for range rounds {
		for _, name := range names {
			d.configure(name)
			h.run(hosts[name], d.drift(name))
		}
		variables, _ := json.Marshal(map[string]any{"things": d.things})
		w.WriteFile("terraform.tfvars.json", string(variables))
		w.Apply()
		moments = append(moments, time.Now().Format(time.RFC3339Nano))
		for _, name := range names {
			surveys[name] = append(surveys[name], h.run(hosts[name], survey))
		}
	}
	expectFrom := func(first int) {
		for _, name := range names {
			for round := first; round < rounds; round++ {
				h.expect(name, moments[round], surveys[name][round])
			}
		}
	}
	expectFrom(0)
	before := h.tfsystem("jobs", "--json")
	h.tfsystem("history", "prune", "--before", moments[pruned])
	if converges := `"action":"converge"`; strings.Count(h.tfsystem("jobs", "--json"), converges) >= strings.Count(before, converges) {
		t.Error("the prune deleted no change")
	}
	expectFrom(pruned)

	// Only a worker can tell that the sealed content is right too.
	if differences := h.tfsystem("replay", "--host", "b"); differences != "" {
		t.Errorf("b differs from its own state:\n%s", differences)
	}
	spare := w.Host("spare", lab.Options{})
	h.tfsystem("replay", "--host", "a", "--onto", "spare", "--at", moments[pruned], "--apply")
	if got, want := h.run(spare, survey), surveys["a"][pruned]; !slices.Equal(got, want) {
		t.Errorf("the replay made\n%s\nof\n%s", strings.Join(got, ""), strings.Join(want, ""))
	}
	h.expect("spare", "now", surveys["a"][pruned])
}
