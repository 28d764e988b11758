package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
)

// CronDir holds the system's crontabs, whose entries name their user.
const CronDir = "/etc/cron.d/"

const (
	maxCronName = 128
	// maxCronCommand is what Debian's cron reads of a line after the schedule and the user.
	maxCronCommand = 998
)

// Cron is one entry of a crontab.
type Cron struct {
	Name   string         `json:"name"`
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	// File is a name in CronDir. Without it the entry is in User's crontab.
	File string `json:"file,omitempty"`
	// User is by default root in a File, and otherwise whoever the job acts as.
	User     string            `json:"user,omitempty"`
	Schedule string            `json:"schedule,omitempty"`
	Command  string            `json:"command,omitempty" secret:"command"`
	Env      map[string]string `json:"env,omitempty" secret:"always"`
	// AsFound accepts whatever the entry says, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
}

// CronState is what a crontab holds of a Cron.
type CronState struct {
	// Dialect is empty on a host that has no cron.
	Dialect CronDialect `json:"dialect,omitempty"`
	// Owner is whose crontab was read. It is empty for a file.
	Owner string `json:"owner,omitempty"`
	// Copies counts the entries of that name, and Line is the first.
	Copies int    `json:"copies"`
	Line   string `json:"line,omitempty" secret:"always"`
	// Unterminated and Insecure each make cron ignore the whole file: it has no
	// final newline, or somebody other than root can write it.
	Unterminated bool `json:"unterminated,omitempty"`
	Insecure     bool `json:"insecure,omitempty"`
	// Unfit says that cron refuses the table for what a new copy mends: its mode, its owner or a hard link.
	Unfit bool `json:"unfit,omitempty"`
	// Obstacle says why else cron would not run the entry, and what a person can do about it.
	Obstacle string `json:"obstacle,omitempty"`
}

// Kind implements Spec.
func (Cron) Kind() string { return "cron" }

// Key implements Spec. It is NAME, USER:NAME or /etc/cron.d/FILE:NAME.
func (c Cron) Key() string {
	switch {
	case c.File != "":
		return CronDir + c.File + ":" + c.Name
	case c.User != "" || strings.Contains(c.Name, ":"):
		return c.User + ":" + c.Name
	}
	return c.Name
}

// ParseCronKey is the inverse of Key.
func ParseCronKey(key string) Cron {
	table, name, qualified := strings.Cut(key, ":")
	if !qualified {
		return Cron{Name: key}
	}
	if file, inDir := strings.CutPrefix(table, CronDir); inDir && file != "" {
		return Cron{Name: name, File: file}
	}
	return Cron{Name: name, User: table}
}

// Locks implements Spec. All users' crontabs share theirs, since only the host knows the default user.
// Root and a user meet in /tmp; the other lock is root's alone, so no user can spoil it.
func (c Cron) Locks() []string {
	if c.File != "" {
		return []string{CronDir + c.File}
	}
	return []string{"/tmp/crontab", "/var/spool/cron"}
}

// Validate implements Spec.
func (c Cron) Validate() error {
	unlessAbsent := errors.New(`is required, unless ensure is "absent"`)
	switch written := c.Ensure != schemas.Absent && !c.AsFound; {
	case written && c.Schedule == "":
		return schemas.Field("schedule", unlessAbsent)
	case written && c.Command == "":
		return schemas.Field("command", unlessAbsent)
	case c.File != "" && strings.ContainsFunc(c.User, unicode.IsSpace):
		return schemas.Field("user", errors.New("has a space in it, which a file in cron.d cannot express; leave file unset"))
	}
	return cmp.Or(
		schemas.Field("name", CheckCronName(c.Name)),
		schemas.Field("ensure", c.Ensure.Check()),
		schemas.Optional("file", c.File, CheckCronFile),
		schemas.Optional("user", c.User, CheckCronUser),
		schemas.Optional("schedule", c.Schedule, CheckCronSchedule),
		schemas.Optional("command", c.Command, CheckCronCommand),
		schemas.Field("env", checkCronEnv(c.Env)),
		schemas.Field("command", c.checkLength()),
	)
}

// Drift implements Wanted.
func (c Cron) Drift(found CronState) []string {
	drift, settled := c.Ensure.Drift(found.Copies > 0)
	if settled || c.AsFound {
		return drift
	}
	if wanted := c.Line(found.Dialect); found.Line != wanted {
		drift = c.Read(wanted, found.Dialect).differences(c.Read(found.Line, found.Dialect))
	}
	if found.Copies > 1 {
		drift = append(drift, "duplicated")
	}
	unread := found.Dialect == "" || c.File != "" && found.Dialect == BusyBoxCron
	if unread || found.Unterminated || found.Insecure || found.Unfit || found.Obstacle != "" {
		drift = append(drift, "ignored by cron")
	}
	return drift
}

// differences names what sets apart two entries whose lines differ.
func (c Cron) differences(other Cron) (names []string) {
	if c.Schedule != other.Schedule {
		names = append(names, "schedule")
	}
	if c.User != other.User {
		names = append(names, "user")
	}
	if !maps.Equal(c.Env, other.Env) {
		names = append(names, "env")
	}
	if c.Command != other.Command || names == nil {
		names = append(names, "command")
	}
	return names
}

func (c Cron) checkLength() error {
	if length := max(len(c.task(VixieCron)), len(c.task(BusyBoxCron))); length > maxCronCommand {
		return fmt.Errorf("takes %d bytes of the crontab with env, name and escapes, and cron reads only %d; move it into a script",
			length, maxCronCommand)
	}
	return nil
}

// CheckCronName accepts the name of an entry.
func CheckCronName(name string) error {
	if strings.TrimSpace(name) == "" || len(name) > maxCronName || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("must be one line of 1 to %d bytes", maxCronName)
	}
	return nil
}

var cronFileName = regexp.MustCompile(`^[\w-]+$`)

// CheckCronFile accepts a name that every cron reads in CronDir.
func CheckCronFile(name string) error {
	switch {
	case strings.Contains(name, "/"):
		return fmt.Errorf("must be a name in %s, without the directory, not %q", CronDir, name)
	case len(name) > 254 || !cronFileName.MatchString(name):
		return fmt.Errorf("cron would ignore a file named %q; use only ASCII letters, digits, - and _", name)
	}
	return nil
}

// CheckCronUser accepts the name of the user that an entry runs as.
func CheckCronUser(name string) error {
	if name != "" && strings.Trim(name, "0123456789") == "" {
		return fmt.Errorf("must be a name, since cron takes no id such as %s", name)
	}
	return schemas.CheckAccountName(name)
}

// CheckCronCommand accepts the command of an entry.
func CheckCronCommand(command string) error {
	if strings.ContainsAny(command, "\r\n") {
		return errors.New("must be one line, with no newline in it; move several lines into a script, and for a heredoc use chomp()")
	}
	return CheckScript(command)
}

// CheckCronValue accepts the value of one of an entry's variables.
func CheckCronValue(value string) error {
	if strings.ContainsAny(value, "\r\n") {
		return errors.New("must be one line, with no newline in it")
	}
	return schemas.CheckText(value)
}

func checkCronEnv(env map[string]string) error {
	for name, value := range env {
		if err := CheckCronValue(value); err != nil {
			return fmt.Errorf("%q %w", name, err)
		}
	}
	return checkEnv(env)
}
