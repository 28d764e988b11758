package cli

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
)

var (
	// invocation is tfsystem at the start of a line or in a pipe, up to the next operator or comment.
	invocation = regexp.MustCompile(`(?m)(?:^\s*(?:\$ |\./)?|\| )tfsystem ((?:.*\\\n)*[^#>|\n]*)`)
	codeFence  = regexp.MustCompile("(?ms)^ *```(?:sh|console)\n(.*?)^ *```")
)

// expectParses checks that the command and the flags of each line of a script exist.
func expectParses(t *testing.T, where, script string) (found int) {
	t.Helper()
	for _, match := range invocation.FindAllStringSubmatch(script, -1) {
		found++
		expectLineParses(t, where, shellWords(match[1]))
	}
	return found
}

var shellWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"\\])+`)

func shellWords(line string) (words []string) {
	for _, word := range shellWord.FindAllString(line, -1) {
		words = append(words, strings.Trim(word, `'"`))
	}
	return words
}

func expectLineParses(t *testing.T, where string, line []string) {
	t.Helper()
	root := newRootCommand()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	command, flags, err := root.Find(line)
	if err == nil {
		command.InitDefaultHelpFlag()
		err = command.ParseFlags(flags)
	}
	if err != nil {
		t.Errorf("%s: tfsystem %s: %v", where, strings.Join(line, " "), err)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		if expectParses(t, command.CommandPath()+" --help", command.Example) == 0 && !command.HasSubCommands() {
			t.Errorf("%s has no example", command.CommandPath())
		}
		for _, subcommand := range command.Commands() {
			check(subcommand)
		}
	}
	check(newRootCommand())
}

func TestDocumentedCommandLinesParse(t *testing.T) {
	checkout, found := os.DirFS("../../../.."), 0
	pages, _ := fs.Glob(checkout, "docs/guides/*.md")
	for _, page := range append(pages, "README.md") {
		text, err := fs.ReadFile(checkout, page)
		must(t, err)
		for _, fence := range codeFence.FindAllStringSubmatch(string(text), -1) {
			found += expectParses(t, page, fence[1])
		}
	}
	if found == 0 {
		t.Error("the docs have no command line")
	}
}

func TestShippedCommandLinesParse(t *testing.T) {
	for file, lines := range map[string][][]string{
		"compose.yaml": argumentLists(t, "compose.yaml"),
		"broker.yaml":  argumentLists(t, "kubernetes/broker.yaml"),
		"worker.yaml":  argumentLists(t, "kubernetes/worker.yaml"),
		"broker.env":   unitFlags(t, "broker"),
		"worker.env":   unitFlags(t, "worker"),
		"drift.env":    unitFlags(t, "drift"),
	} {
		if len(lines) == 0 {
			t.Errorf("%s has no command line", file)
		}
		for _, line := range lines {
			expectLineParses(t, file, line)
		}
	}
}

func readDeployed(t *testing.T, name string) string {
	content, err := os.ReadFile("../../../../deploy/" + name)
	must(t, err)
	return string(content)
}

func unitFlags(t *testing.T, role string) (lines [][]string) {
	for _, match := range regexp.MustCompile(`FLAGS=(.*)`).FindAllStringSubmatch(readDeployed(t, "systemd/"+role+".env"), -1) {
		lines = append(lines, shellWords(role+" "+match[1]))
	}
	return lines
}

// argumentLists returns what a Compose file or a Kubernetes manifest passes to its containers.
func argumentLists(t *testing.T, file string) (lines [][]string) {
	for text := range strings.SplitSeq(readDeployed(t, file), "\n---\n") {
		var document struct {
			Services map[string]struct{ Command []string }
			Spec     struct {
				Template struct {
					Spec struct{ Containers []struct{ Args []string } }
				}
			}
		}
		must(t, yaml.Unmarshal([]byte(text), &document))
		for _, service := range document.Services {
			lines = append(lines, service.Command)
		}
		for _, container := range document.Spec.Template.Spec.Containers {
			lines = append(lines, container.Args)
		}
	}
	return lines
}

func TestCompletion(t *testing.T) {
	for typed, want := range map[string]string{
		"rep":                 "replay",
		"jobs --kind ":        "file_line",
		"jobs --status ":      "differs",
		"worker --log-level ": "warn",
		"keys init --dir ":    ":16", // Folders only.
		"keys rotate ":        "pool",
	} {
		offered, err := program(t, append([]string{cobra.ShellCompNoDescRequestCmd}, strings.Split(typed, " ")...)...).Output()
		if err != nil || !slices.Contains(strings.Fields(string(offered)), want) {
			t.Errorf("after %q the shell is offered %q, %v", typed, offered, err)
		}
	}
}
