// Package crontab writes and reads the entries that we keep in crontabs.
//
// An entry is one line, which ends in a shell comment with its name:
//
//	SCHEDULE [USER] [export KEY='VALUE'...;] COMMAND # tfsystem[NAME]
//
// A name on a line of its own would pass to somebody else's entry when ours was deleted by hand,
// and cron's own KEY=VALUE lines would reach all later entries. Hosts keep these lines, so the form must not change.
package crontab

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Dialect says how a cron reads a command.
type Dialect string

const (
	// Vixie and its heirs (Debian's, cronie, the BSDs') end a command at a % with no backslash
	// before it. They disagree on what two backslashes mean.
	Vixie Dialect = "vixie"
	// BusyBox ends a command at the first #, and has no escapes.
	BusyBox Dialect = "busybox"
)

// What a dialect cannot carry is spelt in octal between these, which every cron leaves alone.
const spelledStart, spelledEnd = `eval "$(printf '`, `')"`

const labelStart = "# tfsystem["

var (
	octalEscape    = regexp.MustCompile(`\\[0-3][0-7]{2}`)
	exportsPattern = regexp.MustCompile(`^export((?: [A-Za-z_]\w*='[^']*'(?:\\''[^']*')*)+); `)
	exportPattern  = regexp.MustCompile(` (\w+)='([^']*(?:'\\''[^']*)*)'`)
)

// Entry is one line of a crontab.
type Entry struct {
	Name     string
	Schedule Schedule
	// NamesUser is true in the system's crontabs, whose lines have a User. By default that is root.
	NamesUser bool
	User      string
	Env       map[string]string
	Command   string
}

// Line is the entry as a crontab holds it, without its ending.
func (e Entry) Line(dialect Dialect) string {
	words := e.Schedule.fields(dialect)
	if e.NamesUser {
		words = append(words, cmp.Or(e.User, "root"))
	}
	return strings.Join(append(words, e.task(dialect)), " ")
}

// Labels reports whether a line is an entry of this name. One that is commented out is no entry.
func (e Entry) Labels(line string) bool {
	at := strings.LastIndex(line, labelStart)
	return at >= 0 && strings.HasPrefix(line[at:], e.label()) && !strings.HasPrefix(strings.TrimLeft(line, " \t"), "#")
}

// Read returns e with what a line that it Labels says. After an edit by hand, that need not be valid.
func (e Entry) Read(line string, dialect Dialect) Entry {
	if at := strings.LastIndex(line, labelStart); at >= 0 {
		line = strings.TrimSuffix(line[:at], " ")
	}
	schedule, user, task := e.split(line)
	e.Schedule = Schedule(schedule)
	if e.NamesUser {
		e.User = user
	}
	e.Env, e.Command = splitExports(dialect.unescape(task))
	return e
}

func (e Entry) split(line string) (schedule, user, task string) {
	next := func() string {
		line = strings.TrimLeft(line, " \t")
		word := line[:strings.IndexAny(line+" ", " \t")]
		line = strings.TrimLeft(line[len(word):], " \t")
		return word
	}
	schedule = next()
	if !strings.HasPrefix(schedule, "@") {
		for range len(scheduleFields) - 1 {
			schedule += " " + next()
		}
	}
	if e.NamesUser {
		user = next()
	}
	return schedule, user, line
}

func (e Entry) label() string { return labelStart + spell(e.Name, `%#\]`) + "]" }

// task is what cron takes for the command.
func (e Entry) task(dialect Dialect) string {
	return dialect.escape(exports(e.Env)+e.Command) + " " + e.label()
}

// TaskLength is the most that any cron has to read of the line after the schedule and the user.
func (e Entry) TaskLength() int { return max(len(e.task(Vixie)), len(e.task(BusyBox))) }

func exports(env map[string]string) string {
	if len(env) == 0 {
		return ""
	}
	words := []string{"export"}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		words = append(words, name+"='"+strings.ReplaceAll(env[name], "'", `'\''`)+"'")
	}
	return strings.Join(words, " ") + "; "
}

func splitExports(script string) (env map[string]string, command string) {
	start := exportsPattern.FindStringSubmatch(script)
	if start == nil {
		return nil, script
	}
	env = map[string]string{}
	for _, export := range exportPattern.FindAllStringSubmatch(start[1], -1) {
		env[export[1]] = strings.ReplaceAll(export[2], `'\''`, "'")
	}
	return env, script[len(start[0]):]
}

func (d Dialect) escape(script string) string {
	switch {
	case !d.carries(script):
		format := spell(script, `%#\'`)
		if strings.HasPrefix(format, "-") { // An option, to printf.
			format = spell("-", "-") + format[1:]
		}
		return spelledStart + format + spelledEnd
	case d == BusyBox:
		return script
	}
	return strings.ReplaceAll(script, "%", `\%`)
}

// carries reports whether a script can stay legible.
func (d Dialect) carries(script string) bool {
	// Cron would drop a blank at the start, and take the others for an option, a sixth field or a setting.
	if strings.IndexAny(script, " \t-*=") == 0 || strings.HasPrefix(script, spelledStart) || strings.HasSuffix(script, `\`) {
		return false
	}
	if d == BusyBox {
		return !strings.Contains(script, "#")
	}
	return !strings.Contains(script, `\\`) && !strings.Contains(script, `\%`)
}

func (d Dialect) unescape(text string) string {
	format, starts := strings.CutPrefix(text, spelledStart)
	format, ends := strings.CutSuffix(format, spelledEnd)
	switch {
	case starts && ends:
		return octalEscape.ReplaceAllStringFunc(format, func(escape string) string {
			code, _ := strconv.ParseUint(escape[1:], 8, 8) // The pattern admits nothing else.
			return string([]byte{byte(code)})
		})
	case d == BusyBox:
		return text
	}
	return strings.ReplaceAll(text, `\%`, "%")
}

// spell writes the given ASCII characters in octal.
func spell(text, special string) string {
	var spelled strings.Builder
	for _, b := range []byte(text) {
		if strings.IndexByte(special, b) >= 0 {
			fmt.Fprintf(&spelled, `\%03o`, b)
		} else {
			spelled.WriteByte(b)
		}
	}
	return spelled.String()
}
