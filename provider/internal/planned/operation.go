package planned

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The operations that an apply can stand for.
const (
	apply   = "apply"
	destroy = "destroy"
	refresh = "refresh"
)

// engineCommands are those that can send a job.
var engineCommands = []string{"plan", apply, destroy, refresh, "import", "query", "test", "console"}

// Operation is the engine's command, or empty if that cannot be learnt. An apply that only destroys or refreshes is named for that.
// saved is nil unless it applies a saved plan.
func Operation(saved *Tag) string {
	command, mode := commandAndMode(engineArgs(), os.Getenv)
	switch {
	case command != apply:
		return command
	case saved != nil && saved.Mode != "":
		return saved.Mode
	case mode != "":
		return mode
	}
	return apply
}

// Mode is what the Tag of this process's plan has.
var Mode = sync.OnceValue(func() string {
	_, mode := commandAndMode(engineArgs(), os.Getenv)
	return mode
})

// commandAndMode reads the engine's command line, and the flags that its environment adds.
func commandAndMode(args []string, getenv func(string) string) (command, mode string) {
	if len(args) == 0 {
		return "", ""
	}
	at := 1 + slices.IndexFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") }) // Flags such as -chdir come first.
	if at == 0 || !slices.Contains(engineCommands, args[at]) {
		return "", ""
	}
	command = args[at]
	flags := slices.Concat(strings.Fields(getenv("TF_CLI_ARGS_"+command)), strings.Fields(getenv("TF_CLI_ARGS")), args[at+1:])
	switch {
	case isSet(flags, "destroy"):
		return command, destroy
	case isSet(flags, "refresh-only"):
		return command, refresh
	}
	return command, ""
}

// isSet reads a boolean flag as Go's package does, where the last mention counts.
func isSet(flags []string, name string) (set bool) {
	for _, flag := range flags {
		switch given, value, hasValue := strings.Cut(flag, "="); {
		case given != "-"+name && given != "--"+name:
		case hasValue:
			set, _ = strconv.ParseBool(value)
		default:
			set = true
		}
	}
	return set
}
