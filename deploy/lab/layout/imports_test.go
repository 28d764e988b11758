package layout

import (
	"maps"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const (
	module   = "terraform.local/tfsystem/"
	lab      = "deploy/lab/..."
	jobstest = "jobs/jobstest"
)

// patterns name packages as for the go command: "a/..." is a and all beneath it. Ours go without the module's name.
type patterns []string

func (p patterns) match(pkg string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		root, beneath := strings.CutSuffix(pattern, "/...")
		return pkg == root || beneath && strings.HasPrefix(pkg, root+"/")
	})
}

// folders has the other top-level folders that each may import. It leaves out cmd and deploy, which may import any.
var folders = map[string]struct {
	may    []string
	reason string
}{
	"schemas":  {nil, "the wire contract is what all others depend on"},
	"jobs":     {[]string{"schemas"}, "a kind sees only the host interface, and so runs on every way of reaching a host"},
	"broker":   {[]string{"schemas"}, "the queue carries any job, and knows neither who sends it nor what it does"},
	"worker":   {[]string{"schemas", "jobs", "broker"}, "a worker also runs apart from Terraform, and meets the provider only in cmd"},
	"provider": {[]string{"schemas", "broker"}, "the provider reaches hosts only through the queue, so that every operation is recorded"},
}

// A rule keeps packages, their tests aside, from importing others, directly or not.
type rule struct {
	from, except, never patterns
	reason              string
}

var (
	product   = patterns{"schemas/...", "jobs/...", "broker/...", "worker/...", "provider/...", "cmd/..."}
	terraform = "github.com/hashicorp/..."
	nats      = "github.com/nats-io/..."
)

// rules hold the boundaries that folders cannot: those within a folder, and those to libraries.
var rules = []rule{
	{
		from: append(patterns{"deploy/..."}, product...), never: patterns{jobstest},
		reason: "only tests may import the conformance suite",
	},
	{
		from: product, except: patterns{jobstest}, never: patterns{lab},
		reason: "the lab is no part of the product",
	},
	{
		from: patterns{"schemas/...", "jobs/..."}, except: patterns{jobstest}, never: patterns{terraform, nats},
		reason: "a spec and its kind know neither who asks for it nor how it travels",
	},
	{
		from: patterns{"broker/...", "worker/..."}, never: patterns{terraform},
		reason: "brokers and workers also run apart from Terraform",
	},
	{
		from: product, except: patterns{"cmd/tfsystem", "cmd/tfsystem/internal/cli"}, never: patterns{"github.com/spf13/cobra/..."},
		reason: "the command line is parsed in one place, and all else can be called without it",
	},
}

// A graph has the imports of each package, without those of its tests.
type graph map[string][]string

// importGraph has our packages for every system, and the libraries' for this one.
func importGraph(t *testing.T, files []source) graph {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{if not .Standard}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, module+"...")
	var stderr strings.Builder
	list.Stderr = &stderr
	listing, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &stderr)
	}
	g := graph{}
	for line := range strings.Lines(string(listing)) {
		if names := strings.Fields(line); len(names) > 0 && !strings.HasPrefix(line, module) {
			g[names[0]] = names[1:]
		}
	}
	for _, file := range files {
		if dir := path.Dir(file.path); !file.isTest() {
			g[dir] = append(g[dir], file.imports...)
		}
	}
	return g
}

// chain returns the shortest way from one of starts to a package that is forbidden, or nil.
func (g graph) chain(starts []string, forbidden func(pkg string) bool) []string {
	var queue [][]string
	for _, start := range starts {
		queue = append(queue, []string{start})
	}
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		way := queue[0]
		last := way[len(way)-1]
		if forbidden(last) {
			return way
		}
		for _, next := range g[last] {
			if !seen[next] {
				seen[next] = true
				queue = append(queue, append(slices.Clone(way), next))
			}
		}
	}
	return nil
}

func TestImports(t *testing.T) {
	files := sources(t)
	g := importGraph(t, files)
	t.Run("between folders", func(t *testing.T) {
		for _, file := range files {
			from := topFolder(file.path)
			folder, bound := folders[from]
			if !bound {
				continue
			}
			imports := file.imports
			if file.isTest() || path.Dir(file.path) == jobstest {
				imports = slices.DeleteFunc(slices.Clone(imports), patterns{lab, jobstest}.match)
			}
			way := g.chain(imports, func(pkg string) bool {
				to := topFolder(pkg)
				_, isOurs := folders[to]
				return (isOurs || to == "cmd" || to == "deploy") && to != from && !slices.Contains(folder.may, to)
			})
			if way != nil {
				t.Errorf("%s imports %s, but %s may import only %v: %s", file.path, strings.Join(way, " → "), from, folder.may, folder.reason)
			}
		}
	})
	t.Run("rules", func(t *testing.T) {
		for _, rule := range rules {
			bound := slices.DeleteFunc(slices.Sorted(maps.Keys(g)), func(pkg string) bool { return !rule.from.match(pkg) || rule.except.match(pkg) })
			if len(bound) == 0 {
				t.Errorf("no package matches %v", rule.from)
			}
			for _, pkg := range bound {
				if way := g.chain(g[pkg], rule.never.match); way != nil {
					t.Errorf("%s imports %s, but %s", pkg, strings.Join(way, " → "), rule.reason)
				}
			}
		}
	})
}

func TestAnIndirectImportIsFound(t *testing.T) {
	g := graph{"a": {"b", "lib/xy"}, "b": {"a", "c"}, "c": {"lib/x/y"}}
	if way := g.chain([]string{"a"}, patterns{"lib/x/..."}.match); !slices.Equal(way, []string{"a", "b", "c", "lib/x/y"}) {
		t.Errorf("got %q", way)
	}
	if way := g.chain([]string{"a"}, patterns{"lib/x"}.match); way != nil {
		t.Errorf("got %q", way)
	}
}
