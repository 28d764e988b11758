package scenario

import (
	"fmt"
	"io"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"terraform.local/tfsystem/deploy/lab"
)

// patience bounds every wait. Only a failing script uses it up.
const patience = 30 * time.Second

// A story is the state of one script being played.
type story struct {
	*Workspace
	script     *testscript.TestScript
	flavor     lab.Flavor
	hosts      map[string]*lab.Host
	daemons    map[string]*Daemon
	background []*Process
}

type storyKey struct{}

func beginStory(env *testscript.Env, engine Engine, flavor lab.Flavor) {
	w := newWorkspace(env.T().(testing.TB), engine, env.WorkDir)
	env.Vars = append(env.Vars, w.Env...)
	env.Values[storyKey{}] = &story{Workspace: w, flavor: flavor, hosts: map[string]*lab.Host{}, daemons: map[string]*Daemon{}}
}

// An outcome is what a command printed, if anything, and why it failed, if it did. "!" inverts
// only that failure: a command that cannot be carried out ends the script either way.
type outcome struct {
	printed *Result
	failure error
}

func exited(result Result, want int) outcome {
	if result.ExitCode != want {
		return outcome{&result, fmt.Errorf("exit status %d, want %d", result.ExitCode, want)}
	}
	return outcome{printed: &result}
}

type command struct {
	usage            string
	minArgs, maxArgs int
	run              func(s *story, args []string) outcome
}

const many = math.MaxInt

func commands() map[string]command {
	return map[string]command{
		"host":       {"NAME [flavor=F] [max_sessions=N] [sftp=S] [stopped] [sysctl] [sshd=LINE]...", 1, many, (*story).startHost},
		"on":         {"NAME SCRIPT", 2, 2, (*story).on},
		"sh":         {"SCRIPT", 1, 1, (*story).sh},
		"module":     {"DIR", 1, 1, (*story).copyModule},
		"put":        {"NAME SOURCE PATH", 3, 3, (*story).put},
		"servers":    {"NAME", 1, 1, (*story).offerServers},
		"survey":     {"NAME FILE [exact]", 2, 3, (*story).survey},
		"wheel":      {"NAME DIR PACKAGE VERSION [SOURCE]", 4, 5, (*story).wheel},
		"package":    {"NAME FORMAT PACKAGE VERSION [/PATH=SOURCE] [depends=P] [provides=P] [conflicts=P] [after_install=SCRIPT] [repository=R]...", 4, many, (*story).publish},
		"sshd":       {"NAME start [after DURATION]|stop|drop|log", 2, 4, (*story).sshd},
		"rebuild":    {"NAME", 1, 1, (*story).rebuild},
		"inside":     {"NAME USER", 2, 2, (*story).inside},
		"daemon":     {"NAME broker|worker ARG... | NAME stop", 2, many, (*story).daemon},
		"tf":         {"ARG... [&]", 1, many, (*story).tf},
		"apply":      {"[ARG...] [&]", 0, many, (*story).apply},
		"destroy":    {"[ARG...] [&]", 0, many, (*story).destroy},
		"clean":      {"[ARG...]", 0, many, (*story).clean},
		"dirty":      {"[ARG...]", 0, many, (*story).dirty},
		"signal":     {"INT|HUP|TERM|STOP|KILL [all]", 1, 2, (*story).signal},
		"finish":     {"", 0, 0, (*story).finish},
		"noprovider": {"", 0, 0, (*story).noProvider},
		"nowhere":    {"MARKER PATH...", 2, many, (*story).nowhere},
		"eventually": {"[!] COMMAND [ARG...]", 1, many, (*story).eventually},
	}
}

func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	adapted := map[string]func(*testscript.TestScript, bool, []string){}
	for name := range commands() {
		adapted[name] = func(script *testscript.TestScript, negated bool, args []string) {
			s := script.Value(storyKey{}).(*story)
			s.script = script
			result := s.perform(negated, name, args)
			if result.printed != nil {
				_, _ = io.WriteString(script.Stdout(), result.printed.Stdout)
				_, _ = io.WriteString(script.Stderr(), result.printed.Stderr)
			}
			script.Check(result.failure)
		}
	}
	return adapted
}

func (s *story) perform(negated bool, name string, args []string) outcome {
	command, known := commands()[name]
	if !known {
		s.script.Fatalf("%s is not one of the harness's own commands", name)
	}
	if len(args) < command.minArgs || len(args) > command.maxArgs {
		s.usage(name)
	}
	result := command.run(s, args)
	switch {
	case negated && result.failure == nil:
		result.failure = fmt.Errorf("%s succeeded unexpectedly", name)
	case negated:
		result.failure = nil
	}
	return result
}

func (s *story) usage(name string) {
	s.script.Fatalf("usage: %s %s", name, commands()[name].usage)
}

func (s *story) eventually(args []string) outcome {
	negated := args[0] == "!"
	if negated {
		args = args[1:]
	}
	if len(args) == 0 {
		s.usage("eventually")
	}
	return retry(func() outcome { return s.perform(negated, args[0], args[1:]) })
}

func retry(attempt func() outcome) outcome {
	deadline := time.Now().Add(patience)
	for {
		if result := attempt(); result.failure == nil || time.Now().After(deadline) {
			return result
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (s *story) nowhere(args []string) outcome {
	var paths []string
	for _, path := range args[1:] {
		paths = append(paths, s.script.MkAbs(path))
	}
	found, err := FindMarker(args[0], paths...)
	s.script.Check(err)
	if len(found) > 0 {
		return outcome{failure: fmt.Errorf("the marker is in %q", found)}
	}
	return outcome{}
}

// environ returns the script's variables, which testscript offers only one by one, by name.
func (s *story) environ() []string {
	var env []string
	for _, variable := range reflect.ValueOf(s.script).Elem().FieldByName("env").Seq2() {
		env = append(env, variable.String())
	}
	return env
}
