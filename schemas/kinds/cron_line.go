package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An entry is one line, which ends in a shell comment with its name:
//
//	SCHEDULE [USER] [export KEY='VALUE'...;] COMMAND # tfsystem[NAME]
//
// A name on a line of its own would pass to somebody else's entry when ours was deleted by hand,
// and cron's own KEY=VALUE lines would reach all later entries. Hosts keep these lines, so the form must not change.

// CronDialect says how a cron reads a command.
type CronDialect string

const (
	// VixieCron and its heirs (Debian's, cronie, the BSDs') end a command at a % with no backslash
	// before it. They disagree on what two backslashes mean.
	VixieCron CronDialect = "vixie"
	// BusyBoxCron ends a command at the first #, and has no escapes.
	BusyBoxCron CronDialect = "busybox"
)

// What a dialect cannot carry is spelt in octal between these, which every cron leaves alone.
const spelledStart, spelledEnd = `eval "$(printf '`, `')"`

const cronLabelStart = "# tfsystem["

var (
	octalEscape = regexp.MustCompile(`\\[0-3][0-7]{2}`)
	cronExports = regexp.MustCompile(`^export((?: [A-Za-z_]\w*='[^']*'(?:\\''[^']*')*)+); `)
	cronExport  = regexp.MustCompile(` (\w+)='([^']*(?:'\\''[^']*)*)'`)
)

// Line is the entry as a crontab holds it, without its ending.
func (c Cron) Line(dialect CronDialect) string {
	words := scheduleFor(dialect, c.Schedule)
	if c.File != "" {
		words = append(words, cmp.Or(c.User, "root"))
	}
	return strings.Join(append(words, c.task(dialect)), " ")
}

// Labels reports whether a line is an entry of this name. One that is commented out is no entry.
func (c Cron) Labels(line string) bool {
	at := strings.LastIndex(line, cronLabelStart)
	return at >= 0 && strings.HasPrefix(line[at:], c.label()) && !strings.HasPrefix(strings.TrimLeft(line, " \t"), "#")
}

// Read returns c with what a line that it Labels says. After an edit by hand, that need not be valid.
func (c Cron) Read(line string, dialect CronDialect) Cron {
	if at := strings.LastIndex(line, cronLabelStart); at >= 0 {
		line = strings.TrimSuffix(line[:at], " ")
	}
	next := func() string {
		line = strings.TrimLeft(line, " \t")
		word := line[:strings.IndexAny(line+" ", " \t")]
		line = strings.TrimLeft(line[len(word):], " \t")
		return word
	}
	if c.Schedule = next(); !strings.HasPrefix(c.Schedule, "@") {
		for range len(cronFields) - 1 {
			c.Schedule += " " + next()
		}
	}
	if c.File != "" {
		c.User = next()
	}
	c.Env, c.Command = splitExports(dialect.unescape(line))
	return c
}

func (c Cron) label() string { return cronLabelStart + spell(c.Name, `%#\]`) + "]" }

// task is what cron takes for the command.
func (c Cron) task(dialect CronDialect) string {
	return dialect.escape(exports(c.Env)+c.Command) + " " + c.label()
}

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
	start := cronExports.FindStringSubmatch(script)
	if start == nil {
		return nil, script
	}
	env = map[string]string{}
	for _, export := range cronExport.FindAllStringSubmatch(start[1], -1) {
		env[export[1]] = strings.ReplaceAll(export[2], `'\''`, "'")
	}
	return env, script[len(start[0]):]
}

func (d CronDialect) escape(script string) string {
	switch {
	case !d.carries(script):
		format := spell(script, `%#\'`)
		if strings.HasPrefix(format, "-") { // An option, to printf.
			format = spell("-", "-") + format[1:]
		}
		return spelledStart + format + spelledEnd
	case d == BusyBoxCron:
		return script
	}
	return strings.ReplaceAll(script, "%", `\%`)
}

// carries reports whether a script can stay legible.
func (d CronDialect) carries(script string) bool {
	// Cron would drop a blank at the start, and take the others for an option, a sixth field or a setting.
	if strings.IndexAny(script, " \t-*=") == 0 || strings.HasPrefix(script, spelledStart) || strings.HasSuffix(script, `\`) {
		return false
	}
	if d == BusyBoxCron {
		return !strings.Contains(script, "#")
	}
	return !strings.Contains(script, `\\`) && !strings.Contains(script, `\%`)
}

func (d CronDialect) unescape(text string) string {
	format, starts := strings.CutPrefix(text, spelledStart)
	format, ends := strings.CutSuffix(format, spelledEnd)
	switch {
	case starts && ends:
		return octalEscape.ReplaceAllStringFunc(format, func(escape string) string {
			code, _ := strconv.ParseUint(escape[1:], 8, 8) // The pattern admits nothing else.
			return string([]byte{byte(code)})
		})
	case d == BusyBoxCron:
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
