package python

import (
	"cmp"
	"context"
	_ "embed"
	"maps"
	"net/url"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/pypkg"
	"terraform.local/tfsystem/schemas/shellwords"
)

const (
	needPython = `command -v python3 >/dev/null || { echo 'python3: not installed' >&2; exit 127; }` + "\n"
	needUV     = `command -v uv >/dev/null || { echo 'uv: not installed' >&2; exit 127; }` + "\n"
)

func (e *environment) usesUV() bool { return e.spec.Manager == kinds.UV }

// manager is the start of a script that has pip or uv act on the environment.
func (e *environment) manager(action string) string {
	pip := "-m pip"
	if action == "install" && e.hasSources() {
		pip = `-c "$TFSYSTEM_PIP" pip`
	}
	pip += " --disable-pip-version-check --no-input " + action
	switch inVirtualenv := e.spec.Virtualenv != ""; {
	case e.usesUV() && inVirtualenv:
		return needUV + "uv pip " + action + ` --python "$venv/bin/python"`
	case e.usesUV() && e.spec.InUserSite():
		return needPython + needUV + userBase + "uv pip " + action + ` --system --python "$(command -v python3)" --prefix "$base"`
	case e.usesUV():
		return needPython + needUV + "uv pip " + action + ` --system --python "$(command -v python3)"`
	case inVirtualenv:
		return `"$venv/bin/python" -I ` + pip
	case e.spec.InUserSite() && action == "install":
		pip += " --user"
	}
	return needPython + "python3 -E " + pip
}

func (e *environment) install(ctx context.Context) error {
	var args []string
	if e.usesUV() {
		args = append(args, "--link-mode=copy") // With hard links, an edit to an installed file would reach the cache.
	}
	if len(e.spec.FindLinks) > 0 && e.spec.IndexURL == "" {
		args = append(args, "--no-index")
	}
	for _, name := range e.spec.Names {
		args = append(args, pypkg.ParseRequirement(name).String()+e.spec.Version.Argument())
	}
	if e.spec.Requirements != "" {
		args = append(args, "--requirement", string(e.spec.Requirements))
	}
	return e.run(ctx, "install", e.manager("install")+" "+shellwords.Join(args...), e.sourceVariables())
}

func (e *environment) uninstall(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	script := e.manager("uninstall")
	if !e.usesUV() {
		script += " --yes"
	}
	return e.run(ctx, "uninstall", script+" "+shellwords.Join(names...), nil)
}

func (e *environment) withUmask(script string) string {
	if e.spec.Umask == nil {
		return script
	}
	return "umask " + e.spec.Umask.String() + "\n" + script
}

// run works in /, so that no project in the login's home has a say.
func (e *environment) run(ctx context.Context, doing, script string, env map[string]string) error {
	script = jobs.Script(preamble, e.spec.Root()) + e.withUmask(script)
	if e.spec.User != "" { // A service's account often has no home to write to, and uv cannot do without a cache.
		script = `[ -w "$HOME" ] || export UV_NO_CACHE=1 PIP_NO_CACHE_DIR=1` + "\n" + script
	}
	output, err := e.job.Run(ctx, jobs.Command{Script: script, Env: env, Dir: "/", User: string(e.spec.User), Online: true})
	if len(output.Stdout) > 0 {
		e.job.Record(schemas.Stdout, output.Stdout)
	}
	if len(output.Stderr) > 0 {
		e.job.Record(schemas.Stderr, output.Stderr)
	}
	return cmp.Or(err, output.Err(doing, causes...))
}

// causes are the managers' failures that users can fix.
var causes = []jobs.Cause{
	jobs.Because(`externally[- ]managed`, schemas.CodeUnsupported,
		"the system's Python is externally managed; set virtualenv, or install the distribution's package with system_pkg"),
	jobs.Because(`^python3: not installed`, schemas.CodeUnsupported, "the host has no python3; install it first, such as with system_pkg"),
	jobs.Because(`^uv: not installed`, schemas.CodeUnsupported, `the host has no uv; install it first, or set manager = "pip"`),
	jobs.Because(`^\S+: No module named pip`, schemas.CodeUnsupported, "this Python has no pip; set virtualenv, or install python3-pip first"),
	jobs.Because(`^\S+: No module named (ensurepip|venv)`, schemas.CodeUnsupported, `this Python cannot make a virtualenv; install python3-venv first, or set manager = "uv"`),
	jobs.Because(`No matching distribution|No solution found`, schemas.CodeNotFound,
		"no source has a release that fits; check the name, version, index_url and find_links"),
}

//go:embed pip.py
var pipWrapper string

func (e *environment) hasSources() bool { return e.spec.IndexURL != "" || len(e.spec.FindLinks) > 0 }

// sourceVariables lead the manager to the index and the links. No URL gets on a command line, since any part may be a token.
func (e *environment) sourceVariables() map[string]string {
	var links []string
	for _, link := range e.spec.FindLinks {
		if strings.HasPrefix(link, "/") {
			link = (&url.URL{Scheme: "file", Path: link}).String() // pip would split it at a space.
		}
		links = append(links, strings.ReplaceAll(link, ",", "%2C")) // uv would split it there.
	}
	variables := map[string]string{}
	if e.usesUV() {
		variables["UV_DEFAULT_INDEX"] = string(e.spec.IndexURL)
		variables["UV_INDEX_URL"] = string(e.spec.IndexURL) // For old releases.
		variables["UV_FIND_LINKS"] = strings.Join(links, ",")
	} else if e.hasSources() {
		variables["PIP_INDEX_URL"] = string(e.spec.IndexURL)
		variables["PIP_FIND_LINKS"] = strings.Join(links, " ")
		variables["TFSYSTEM_PIP"] = pipWrapper
	}
	maps.DeleteFunc(variables, func(_, value string) bool { return value == "" })
	return variables
}
