package main

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

const preamble = `terraform {
  required_providers {
    system = { source = "terraform.local/tfsystem/system" }
  }
}

variable "connect_timeout" { default = "30s" }

provider "system" {
  sudo = true
  ssh = { connect_timeout = var.connect_timeout }
  on_unreachable = %q
  groups = {%s }
}
`

func hostName(host int) string { return fmt.Sprint("web", host+1) }

func hostAlias(host int) string { return fmt.Sprint("www", host+1) }

// osVersion tells the hosts apart for when.
func osVersion(host int) string { return fmt.Sprint("12.", host+1) }

// A renderer writes a module's configuration.
type renderer struct {
	strings.Builder
	module module
	// port is that of every host.
	port int
}

func render(m module, warn bool, port int) string {
	w := &renderer{module: m, port: port}
	onUnreachable, groups := "error", ""
	if warn {
		onUnreachable = "warn"
	}
	for _, r := range m.where(func(r resource) bool { return r.form == hostGroup }) {
		groups += fmt.Sprintf(" g%d = %s,", r.id, list(w.hostNames(r)))
	}
	fmt.Fprintf(w, preamble, onUnreachable, groups)
	for _, r := range m {
		fmt.Fprintf(w, "\nresource %q %q {\n", r.kind.resourceType(), r.label)
		w.hosts(r)
		w.thing(r)
		w.behaviour(r)
		w.WriteString("}\n")
	}
	w.rollout(m.where(func(r resource) bool { return r.deferred }))
	return w.String()
}

func (w *renderer) rollout(deferred module) {
	if len(deferred) == 0 {
		return
	}
	var hosts, changes []string
	for _, r := range deferred {
		hosts, changes = append(hosts, w.hostNames(r)...), append(changes, r.address()+".revision")
	}
	w.WriteString("\nresource \"system_rollout\" \"all\" {\n")
	w.set("hosts", list(slices.Compact(slices.Sorted(slices.Values(hosts)))))
	w.set("changes", "["+strings.Join(changes, ", ")+"]")
	w.setText("before", "touch "+drainPrefix+"all")
	w.setText("after", "rm -f "+drainPrefix+"all")
	w.WriteString("}\n")
}

func renderMoved(from, to string) string {
	if from == "" {
		return ""
	}
	return fmt.Sprintf("\nmoved {\n  from = %s\n  to = %s\n}\n", from, to)
}

func (w *renderer) set(name string, expression any) { fmt.Fprintf(w, "  %s = %v\n", name, expression) }

func (w *renderer) setText(name, text string) { w.set(name, strconv.Quote(text)) }

func (w *renderer) setIf(name string, on bool) {
	if on {
		w.set(name, true)
	}
}

func list(texts []string) string { return `["` + strings.Join(texts, `", "`) + `"]` }

func (w *renderer) hostNames(r resource) (names []string) {
	if r.byWhen {
		r.hosts = allHosts
	}
	for _, host := range r.hosts.members() {
		spelt := [spellingCount]string{byName: hostName(host), byAlias: hostAlias(host), withPort: fmt.Sprint(hostName(host), ":", w.port)}
		names = append(names, spelt[r.spellings[host]])
	}
	return names
}

func (w *renderer) hosts(r resource) {
	switch r.form {
	case oneHost:
		w.setText("host", w.hostNames(r)[0])
	case hostList:
		w.set("hosts", list(w.hostNames(r)))
	case hostGroup:
		w.set("hosts", fmt.Sprintf(`["@g%d"]`, r.id))
	}
}

func (w *renderer) thing(r resource) {
	watched, _ := w.module.byID(r.watches)
	switch r.kind {
	case file:
		w.setText("path", r.name)
		w.setText("content", r.text()+"\n")
		w.setIf("parents", r.parents)
		if r.owner != "" {
			w.setText("owner", r.owner)
		}
	case line:
		w.setText("path", r.path())
		w.setText("line", r.text())
		w.setIf("create", r.path() == madeConf)
		if r.name != "added" && r.name != "made0" { // A change replaces these two.
			w.setText("match", "^"+r.name+" =")
		}
	case directory, tree:
		w.setText("path", r.name)
		w.setIf("parents", path.Dir(r.name) != siteDir)
		w.setIf("recursive", r.deletesContents)
		if r.kind == tree {
			w.setText("source", treeSource(r.version))
		} else {
			w.setText("mode", fmt.Sprintf("%04o", r.dirMode()))
		}
	case archive:
		w.setText("path", r.name)
		w.setText("source", archiveSource(r.version))
	case user:
		w.setText("name", r.name)
		w.set("uid", uid(r.name))
		w.setText("comment", r.text())
		w.setIf("remove_home", r.deletesContents)
	case keys:
		w.setText("user", r.owner)
		w.set("keys", list(r.lines()))
	case pkg:
		w.set("names", list(r.packages()))
	case service:
		w.setText("name", r.name)
		w.setText("state", "running")
		w.set("enabled", r.enabled())
		w.set("restart_on", "["+watched.address()+".revision]")
	case command:
		w.setText("command", fmt.Sprintf("echo %s >%s && echo ran >>%s", r.text(), r.path(), runsFile(r.name)))
		if hasUndo(r.name) {
			w.setText("destroy_command", "rm -f "+r.path())
		}
	case watcher:
		w.setText("command", readScript(r.name, watched.name))
		w.set("triggers", "["+watched.address()+".revision]")
	}
}

func (w *renderer) behaviour(r resource) {
	// This halves the wait for the lock of a killed apply. The other kinds may need longer on a busy machine.
	if r.kind != pkg && r.kind != user && r.kind != service {
		w.setText("timeout", "10s")
	}
	w.setIf("deferred", r.deferred)
	if r.byWhen {
		var versions []string
		for _, host := range r.hosts.members() {
			versions = append(versions, osVersion(host))
		}
		w.set("when", "{ os_version = "+list(versions)+" }")
	}
	if r.rollout && r.form != oneHost && !r.deferred {
		marker := fmt.Sprint(drainPrefix, r.id)
		w.set("rollout", fmt.Sprintf("{ batch = 2, before = %q, after = %q }", "touch "+marker+" && echo ran >>"+runsFile("rollout"), "rm -f "+marker))
	}
	var needed []string
	for _, name := range r.needs() {
		for _, other := range w.module.named(name) {
			needed = append(needed, other.address())
		}
	}
	if len(needed) > 0 {
		w.set("depends_on", "["+strings.Join(needed, ", ")+"]")
	}
	if r.createFirst {
		w.WriteString("  lifecycle { create_before_destroy = true }\n")
	}
}
