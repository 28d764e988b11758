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
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/crontab"
	"terraform.local/tfsystem/schemas/field"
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
	Name   CronName       `json:"name" attr:"required,key"`
	Ensure schemas.Ensure `json:"ensure,omitempty" attr:"importable"`
	// File is a name in CronDir. Without it the entry is in User's crontab.
	File CronFile `json:"file,omitempty" attr:"optional,key"`
	// User is by default root in a File, and otherwise whoever the job acts as.
	User     CronUser         `json:"user,omitempty" attr:"importable"`
	Schedule crontab.Schedule `json:"schedule,omitempty" attr:"needed"`
	Command  CronCommand      `json:"command,omitempty" secret:"command" attr:"needed,private"`
	Env      CronEnv          `json:"env,omitempty" secret:"always" attr:"optional,private"`
	// AsFound accepts whatever the entry says, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
}

// CronState is what a crontab holds of a Cron.
type CronState struct {
	// Dialect is empty on a host that has no cron.
	Dialect crontab.Dialect `json:"dialect,omitempty"`
	// Owner is whose crontab was read. It is empty for a file.
	Owner string `json:"owner,omitempty"`
	// Copies counts the entries of that name, and Line is the first.
	Copies int    `json:"copies"`
	Line   string `json:"line,omitempty" secret:"always"`
	// FromAnsible says that one of them has Ansible's comment above it.
	FromAnsible bool `json:"from_ansible,omitempty"`
	// Unterminated and Insecure each make cron ignore the whole file: it has no
	// final newline, or somebody other than root can write it.
	Unterminated bool `json:"unterminated,omitempty"`
	Insecure     bool `json:"insecure,omitempty"`
	// Unfit says that cron refuses the table for what a new copy repairs: its mode, its owner or a hard link.
	Unfit bool `json:"unfit,omitempty"`
	// Obstacle says why else cron would not run the entry, and what a person can do about it.
	Obstacle string `json:"obstacle,omitempty"`
	// Survey passes the details from a worker's look to its change.
	Survey any `json:"-"`
}

var _ = catalog.Register[Cron, CronState](catalog.Resource{
	Doc: "One entry of a user's crontab, or of a file in `/etc/cron.d`. It is a single line that ends in `# tfsystem[NAME]`. " +
		"Every other line stays as it is; a last line with no ending gets one, as cron requires. Cron must be installed; the resource does not start it.\n\n" +
		"An entry below the comment `#Ansible: NAME` is taken over. It stays as it is for as long as it says the same, and otherwise our line takes the " +
		"place of both; one that Ansible has disabled is only a comment, and stays. No other line can be imported.\n\n" +
		"An entry that cron would not run is drift. The apply mends a crontab's mode and owner, and a hard link. " +
		"It fails, and says why, for a user whose account or password has expired, and for a file that cron ignores because of its owner, its mode or " +
		"another line. A crontab is private, and so is a new file, which gets mode 0600. " + privateNote + "\n\n" +
		"Destroy takes out an entry that the resource added, and deletes a crontab or file that this leaves empty. " +
		"One that it found, took over or imported stays, with its new command. " +
		"A change of `name` or `file` replaces the resource, and so does a change of `user` when `file` is unset.\n\n" +
		"Tested with Debian's cron and BusyBox's crond. The format also follows the source of cronie (Red Hat), which was not run, and nor was the cron of macOS.",
	ImportKey: "[USER:|/etc/cron.d/FILE:]NAME",
	Leading:   []string{"name", "user", "schedule", "command"},
	Attributes: catalog.Docs{
		"name": "Tells the entry from the others in its crontab. Any one line of up to 128 bytes.",
		"file": "A name in `/etc/cron.d`, of letters, digits, `-` and `_`. Entries can share a file. Unset, the entry is in the user's crontab. " +
			"BusyBox's crond reads no such files.",
		"user": "Who runs the command. With `file` the default is `root`. Otherwise it is the account that first applies the resource: `root` with " +
			"`sudo`, or else the login user.",
		"schedule": "Five fields, such as `*/15 8-18 * * mon-fri`, or `@reboot`, `@hourly`, `@daily`, `@midnight`, `@weekly`, `@monthly`, `@yearly` or " +
			"`@annually`. BusyBox gets these as five fields, and a build of it that would crash at `@reboot` is an error. Required, unless `ensure` is `absent`.",
		"command": "One line for the shell, written as you would type it: do not escape `%`. What the host's cron would alter, such as two backslashes " +
			"or on BusyBox a `#`, appears in the crontab in octal, inside `eval \"$(printf ...)\"`. With `env`, `name` and escapes it must fit in 998 bytes. " +
			"Required, unless `ensure` is `absent`.",
		"env": "Variables for this entry alone, taken literally. They are exported on its line, so they show in `ps` and in cron's log: keep secrets " +
			"in a file. Cron itself does not see them, so settings such as `MAILTO` draw a warning.",
	},
})

var _ interface {
	catalog.Drifter[CronState]
	catalog.Declarer[CronState]
	catalog.Confidential
	catalog.Placer
	schemas.CrossChecker
	schemas.Editor
} = Cron{}

func (Cron) Kind() string { return "cron" }

// Key is NAME, USER:NAME or /etc/cron.d/FILE:NAME.
func (c Cron) Key() string {
	switch {
	case c.File != "":
		return c.ContentFile() + ":" + string(c.Name)
	case c.User != "" || strings.Contains(string(c.Name), ":"):
		return string(c.User) + ":" + string(c.Name)
	}
	return string(c.Name)
}

// ParseCronKey is the inverse of Key.
func ParseCronKey(key string) Cron {
	table, name, qualified := strings.Cut(key, ":")
	if !qualified {
		return Cron{Name: CronName(key)}
	}
	if file, inDir := strings.CutPrefix(table, CronDir); inDir && file != "" {
		return Cron{Name: CronName(name), File: CronFile(file)}
	}
	return Cron{Name: CronName(name), User: CronUser(table)}
}

// Places leaves out the user, whom the history names where a block need not.
func (Cron) Places(key string) []string {
	entry := ParseCronKey(key)
	return []string{string(entry.File) + ":" + string(entry.Name)}
}

// ContentFile is empty for a user's crontab.
func (c Cron) ContentFile() string {
	if c.File == "" {
		return ""
	}
	return CronDir + string(c.File)
}

// Entry is the line that the spec wants.
func (c Cron) Entry() crontab.Entry {
	return crontab.Entry{
		Name: string(c.Name), Schedule: c.Schedule, NamesUser: c.File != "", User: string(c.User), Env: c.Env, Command: string(c.Command),
	}
}

// Read returns c with what a line of its name says. After an edit by hand, that need not be valid.
func (c Cron) Read(line string, dialect crontab.Dialect) Cron {
	read := c.Entry().Read(line, dialect)
	c.Schedule, c.User, c.Env, c.Command = read.Schedule, CronUser(read.User), read.Env, CronCommand(read.Command)
	return c
}

// Edits names the user too, on whom it depends whether cron would run an entry.
func (c Cron) Edits() string { return "cron:" + string(c.File) + ":" + string(c.User) }

// Locks are the same for all users' crontabs, since only the host knows the default user.
// Root and a user meet in /tmp; the other lock is root's alone, so no user can spoil it.
func (c Cron) Locks() []string {
	if c.File != "" {
		return []string{c.ContentFile()}
	}
	return []string{"/tmp/crontab", "/var/spool/cron"}
}

func (c Cron) CrossCheck() error {
	switch length := c.Entry().TaskLength(); {
	case c.File != "" && strings.ContainsFunc(string(c.User), unicode.IsSpace):
		return schemas.Invalidf("user", "has a space in it, which a file in cron.d cannot express; leave file unset")
	case length > maxCronCommand:
		return schemas.Invalidf("command", "takes %d bytes of the crontab with env, name and escapes, and cron reads only %d; move it into a script",
			length, maxCronCommand)
	}
	return nil
}

func (c Cron) Drift(found CronState) []schemas.Drift {
	drift, settled := c.Ensure.Drift(found.Copies > 0)
	if settled || c.AsFound {
		return drift
	}
	if wanted := c.Entry().Line(found.Dialect); found.Line != wanted {
		drift = c.Read(wanted, found.Dialect).differences(c.Read(found.Line, found.Dialect))
	}
	if found.Copies > 1 {
		drift = append(drift, "duplicated")
	}
	unread := found.Dialect == "" || c.File != "" && found.Dialect == crontab.BusyBox
	if unread || found.Unterminated || found.Insecure || found.Unfit || found.Obstacle != "" {
		drift = append(drift, "ignored by cron")
	}
	return drift
}

// differences names what sets apart two entries whose lines differ.
func (c Cron) differences(other Cron) (drift drifts) {
	drift.note(c.Schedule != other.Schedule, "schedule")
	drift.note(c.User != other.User, "user")
	drift.note(!maps.Equal(c.Env, other.Env), "env")
	drift.note(c.Command != other.Command || drift == nil, "command")
	return drift
}

func (c Cron) Declare(change catalog.Change[CronState]) []schemas.Declaration {
	found := change.Before
	owner := cmp.Or(CronUser(found.Owner), c.User)
	entry := schemas.Declaration{Thing: c.thing(owner), Name: c.thing(c.User), Edits: c.ContentFile(), Absent: c.Ensure == schemas.Absent}
	if found.FromAnsible {
		entry.Overwrites = c.ContentFile()
	}
	if entry.Absent {
		return []schemas.Declaration{entry}
	}
	entry.Wants = map[string]string{"command": schemas.FingerprintOf(c.Entry().Line(crontab.Vixie))}
	entry.Needs = Ownership{Owner: field.AccountName(c.User)}.accounts()
	entry.Removal = schemas.StepOf(Cron{Name: c.Name, File: c.File, User: owner, Ensure: schemas.Absent})
	if change.Looked && found.Copies == 0 {
		entry.Undo = entry.Removal
	}
	return []schemas.Declaration{entry}
}

func (c Cron) thing(owner CronUser) string {
	if c.File != "" {
		return schemas.ThingIn(c.ContentFile(), "cron", c.Name)
	}
	return schemas.ThingIn("", "cron", string(owner)+":"+string(c.Name))
}

// CronName tells an entry from the others in its crontab.
type CronName string

func (n CronName) Check() error {
	if strings.TrimSpace(string(n)) == "" || len(n) > maxCronName || strings.ContainsFunc(string(n), unicode.IsControl) {
		return fmt.Errorf("must be one line of 1 to %d bytes", maxCronName)
	}
	return nil
}

var cronFileName = regexp.MustCompile(`^[\w-]+$`)

// CronFile is a name that every cron reads in CronDir.
type CronFile string

func (f CronFile) Check() error {
	name := string(f)
	switch {
	case strings.Contains(name, "/"):
		return fmt.Errorf("must be a name in %s, without the directory, not %q", CronDir, name)
	case len(name) > 254 || !cronFileName.MatchString(name):
		return fmt.Errorf("cron would ignore a file named %q; use only ASCII letters, digits, - and _", name)
	}
	return nil
}

// CronUser is the name of the user that an entry runs as.
type CronUser string

func (u CronUser) Check() error {
	name := string(u)
	if name != "" && strings.Trim(name, "0123456789") == "" {
		return fmt.Errorf("must be a name, since cron takes no id such as %s", name)
	}
	return field.AccountName(name).Check()
}

// CronCommand is the command of an entry.
type CronCommand string

func (c CronCommand) Check() error {
	if strings.ContainsAny(string(c), "\r\n") {
		return errors.New("must be one line, with no newline in it; move several lines into a script, and for a heredoc use chomp()")
	}
	return field.Script(c).Check()
}

// CronEnv is the variables of an entry.
type CronEnv map[string]string

func (e CronEnv) Check() error {
	for name, value := range e {
		if strings.ContainsAny(value, "\r\n") {
			return fmt.Errorf("%q must be one line, with no newline in it", name)
		}
	}
	return field.Env(e).Check()
}
