// Package python installs Python packages, with pip or uv.
package python

import (
	"context"
	_ "embed"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/pypkg"
)

// Packages runs a kinds.PythonPackages.
var Packages = jobs.Convergent(observe, converge)

//go:embed observe.sh
var observeScript string

// preamble adds where Homebrew and uv's installer put programs, which a login without a terminal does not search.
const preamble = `PATH=$PATH:/usr/local/bin:/opt/homebrew/bin:$HOME/.local/bin:$HOME/.cargo/bin venv=%s` + "\n"

func observe(ctx context.Context, job jobs.Job, spec kinds.PythonPackages) (state kinds.PythonState, err error) {
	e := &environment{job: job, spec: spec}
	if exists, err := e.findUser(ctx); err != nil || !exists {
		if spec.Virtualenv != "" {
			state.Virtualenv = kinds.VirtualenvMissing
		}
		state.Unread = spec.Requirements != ""
		return state, err
	}
	printed, err := jobs.Must(ctx, e.query, "list the installed packages", jobs.Script(preamble, spec.Root())+observeScript)
	state = parseState(printed)
	if err == nil && spec.Requirements != "" {
		var unread error
		state.Required, unread, err = e.readRequirements(ctx)
		state.Unread = unread != nil
	}
	if state.Virtualenv == kinds.VirtualenvReady {
		job.ExpectLabels(spec.Ensure, spec.Root()+jobs.AndBeneath)
	}
	for _, name := range slices.Concat(spec.Wanted(state), spec.Release) {
		if installed, found := state.Find(name); found {
			state.Installed = append(state.Installed, installed)
		}
	}
	return state, err
}

func parseState(printed string) (state kinds.PythonState) {
	var all []kinds.PythonDistribution
	current := &kinds.PythonDistribution{}
	for line := range strings.Lines(printed) {
		word, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		switch strings.ToLower(word) {
		case "virtualenv":
			state.Virtualenv = kinds.VirtualenvCondition(value)
		case "missing-from":
			state.MissingFrom = value
		case "made-by":
			state.MadeByUV = true
		case "unfinished":
			state.Unfinished = append(state.Unfinished, value)
		case "package":
			all = append(all, kinds.PythonDistribution{})
			current = &all[len(all)-1]
		case "name:":
			current.Name = pypkg.Name(value)
		case "version:":
			current.Version = strings.TrimSpace(value)
		case "requires-dist:":
			if need, ok := parseNeed(value); ok {
				current.Needs = append(current.Needs, need)
			}
		}
	}
	for _, installed := range all {
		// Of two copies, Python imports the first.
		if pypkg.CheckRequirement(installed.Name) == nil && !state.Has(installed.Name) {
			state.Environment = append(state.Environment, installed)
		}
	}
	return state
}

var (
	needName    = regexp.MustCompile(`^\s*[A-Za-z0-9][\w.-]*(?:\s*\[[^\]]*\])?`)
	extraMarker = regexp.MustCompile(`\bextra\s*==\s*["']([^"']*)["']`)
)

// parseNeed reads a requirement of PEP 508, leaving out its versions.
func parseNeed(text string) (need kinds.PythonNeed, ok bool) {
	name := needName.FindString(text)
	need.Requirement = pypkg.ParseRequirement(name)
	_, marker, _ := strings.Cut(text, ";")
	if extra := extraMarker.FindStringSubmatch(marker); extra != nil {
		need.Extra, marker = pypkg.Name(extra[1]), strings.Replace(marker, extra[0], "", 1)
	}
	need.Conditional = strings.Trim(marker, " \t()") != ""
	return need, name != ""
}
