package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// DriftAnswer is that of a Debconf whose question has another answer.
const DriftAnswer schemas.Drift = "value"

// Debconf is the answer to one question in Debian's database of them.
type Debconf struct {
	Package  DebconfOwner    `json:"package" attr:"required,key"`
	Question DebconfQuestion `json:"question" attr:"required,key"`
	// Type shapes a question that the host does not have yet. A package's own template goes before it.
	Type           DebconfType   `json:"type,omitempty" attr:"required"`
	Value          *DebconfValue `json:"value,omitempty" secret:"always" attr:"optional,conflicts=value_wo"`
	ValueWO        *DebconfValue `json:"value_wo,omitempty" secret:"write-only" attr:"optional,unrecoverable,apply_only"`
	ValueWOVersion *int64        `json:"value_wo_version,omitempty" attr:"optional,apply_only"`
	// Delivered says that the host was given this password, and so may have wiped it.
	Delivered bool `json:"delivered,omitempty"`
	// Restore makes the spec an undo.
	Restore *DebconfAnswer `json:"restore,omitempty" secret:"always"`
}

// DebconfAnswer is what the database has for one question and one package.
type DebconfAnswer struct {
	// Value is nil if the template's default holds, and for a password.
	Value *string `json:"value,omitempty"`
	// Seen says that debconf will not ask the question.
	Seen bool `json:"seen,omitempty"`
	// Owned says that the package is among the question's owners.
	Owned bool `json:"owned,omitempty"`
}

// DebconfState is what a host holds of a Debconf.
type DebconfState struct {
	Exists bool          `json:"exists"`
	Answer DebconfAnswer `json:"answer,omitzero" secret:"always"`
	// Type and Default are those of the question's template.
	Type    string `json:"type,omitempty"`
	Default string `json:"default,omitempty" secret:"reply"`
	// Private says that the question is among the passwords. PasswordDigest is then empty if it has no answer.
	Private        bool   `json:"private,omitempty"`
	PasswordDigest string `json:"password_digest,omitempty" secret:"reply"`
	// Installed says that dpkg has the package, or its configuration files.
	Installed bool `json:"installed,omitempty"`
}

var _ = catalog.Register[Debconf, DebconfState](catalog.Resource{
	Doc: "The answer to a question that a package of Debian or Ubuntu asks when it is installed. It can be given before the package is there: let the " +
		"`system_pkg` depend on it. It does not reconfigure a package that is installed already. A change marks the question as seen, " +
		"and waits up to `timeout` for debconf's lock. The database must be in `/var/cache/debconf`, where it is by default.\n\n" +
		"Packages wipe a password once they have used it. That is not drift; another password is.\n\n" +
		"Destroy brings back the answer that the resource found, or the default. A password that it replaced is not kept, so that one is only wiped. " +
		"A question that the resource added goes, unless its package is installed by then. A change of `package` or `question` replaces the resource.",
	ImportKey: "PACKAGE:QUESTION",
	Leading:   []string{"package", "question", "type"},
	Attributes: catalog.Docs{
		"package":  "The package that asks, such as `postfix`.",
		"question": "Its name for the question, as `debconf-show PACKAGE` lists it, such as `postfix/mailname`.",
		"type": "`string`, `boolean`, `select`, `multiselect`, `password`, `note`, `text`, `title` or `error`. " +
			"Only root can read the answer to a `password`; every account can read the others. A question that the host has already keeps its type.",
		"value": "The answer, on one line. That of a `boolean` is `true` or `false`. The choices of a `multiselect` are joined with `, `, in any order.",
		"value_wo": "A password, in place of `value`. It is write-only, so it stays out of the state, the plan and the history. " +
			"It is written when the resource is created, when `value_wo_version` changes, and to repair drift.",
		"value_wo_version": "Change it to write a new `value_wo`.",
	},
})

var _ interface {
	catalog.Custom[DebconfState]
	schemas.CrossChecker
	schemas.Editor
} = Debconf{}

func (Debconf) Kind() string { return "debconf" }

func (d Debconf) Key() string { return string(d.Package) + ":" + string(d.Question) }

// Locks has that of packages, whose scripts change the same database.
func (Debconf) Locks() []string { return []string{PkgLock} }

func (Debconf) Edits() string { return "debconf" }

// Wanted is the answer to give. It is nil in an undo, and in a look that has none to compare.
func (d Debconf) Wanted() *string { return (*string)(cmp.Or(d.Value, d.ValueWO)) }

// Digest stands for Wanted, which must be set.
func (d Debconf) Digest() string { return schemas.Digest([]byte(*d.Wanted())) }

func (d Debconf) CrossCheck() error {
	switch {
	case d.ValueWO != nil && d.Type != DebconfPassword:
		return schemas.Invalidf("value_wo", `needs type = "password", since every account on the host can read other answers`)
	case d.Type == "boolean" && d.Value != nil && *d.Value != "true" && *d.Value != "false":
		return schemas.Invalidf("value", `must be "true" or "false" for a boolean`)
	case d.Restore != nil && d.Wanted() != nil:
		return schemas.Invalidf("restore", "conflicts with value")
	}
	return nil
}

// Current is the answer that a package would get, unless that is a password.
func (s DebconfState) Current() string { return *cmp.Or(s.Answer.Value, &s.Default) }

// Differs reports whether a question that exists has to be given the wanted answer.
func (d Debconf) Differs(found DebconfState) bool {
	switch wanted := d.Wanted(); {
	case wanted == nil:
		return false
	case found.Private && found.PasswordDigest == "":
		return !d.Delivered && *wanted != ""
	case found.Private:
		// An ephemeral value is another in each run, so what the host holds is judged by the provider's memo.
		return (!d.Delivered || d.ValueWO == nil) && found.PasswordDigest != d.Digest()
	case d.Type == "multiselect":
		return !slices.Equal(choicesIn(*wanted), choicesIn(found.Current()))
	default:
		return *wanted != found.Current()
	}
}

func choicesIn(answer string) []string { return slices.Sorted(strings.SplitSeq(answer, ", ")) }

// Disowns reports whether an undo takes the package off the question, which goes with its last owner. An installed package needs its questions.
func (d Debconf) Disowns(found DebconfState) bool {
	return d.Restore != nil && !d.Restore.Owned && found.Answer.Owned && !found.Installed
}

func (d Debconf) Drift(found DebconfState) []schemas.Drift {
	var drift drifts
	switch was := d.Restore; {
	case was == nil && !found.Exists:
		return []schemas.Drift{schemas.DriftMissing}
	case was == nil:
		drift.note(d.Differs(found), DriftAnswer)
		drift.note(!found.Answer.Owned, "package")
	case found.Exists:
		drift.note(!reflect.DeepEqual(was.Value, found.Answer.Value) || found.PasswordDigest != "", DriftAnswer)
		drift.note(was.Seen != found.Answer.Seen, "seen")
		drift.note(d.Disowns(found), "package")
	}
	return drift
}

func (d Debconf) thing() string { return schemas.ThingIn("", "debconf", d.Question) }

// Declare tells the record nothing of a password, not even a digest.
func (d Debconf) Declare(change catalog.Change[DebconfState]) []schemas.Declaration {
	found := change.Before
	undo := Debconf{Package: d.Package, Question: d.Question, Restore: &DebconfAnswer{}}
	answer := schemas.Declaration{Thing: d.thing(), Removal: schemas.StepOf(undo)}
	if d.Value != nil && d.Type != DebconfPassword && !found.Private {
		wanted := string(*d.Value)
		if d.Type == "multiselect" {
			wanted = strings.Join(choicesIn(wanted), ", ")
		}
		answer.Wants = map[string]string{"value": schemas.FingerprintOf(wanted)}
	}
	undo.Restore = &found.Answer
	answer.Undo = stepIf(change.Looked && len(d.Drift(found)) > 0, undo)
	return []schemas.Declaration{answer}
}

// Effects has the history count a password as delivered, so that one which a package has wiped is no drift there either.
func (d Debconf) Effects(DebconfState, catalog.Digester) []schemas.Effect {
	if d.Restore != nil {
		return []schemas.Effect{{Verb: schemas.Releases, Thing: d.thing()}}
	}
	return []schemas.Effect{{Verb: schemas.Sets, Thing: d.thing(), Own: schemas.Fields{"delivered": []byte("true")}}}
}

var (
	debconfOwner    = regexp.MustCompile(`^\w[\w+.-]*$`)
	debconfQuestion = regexp.MustCompile(`^[^\s\pC,]+$`)
)

// DebconfOwner is a package, without an architecture.
type DebconfOwner string

func (o DebconfOwner) Check() error {
	if !debconfOwner.MatchString(string(o)) || len(o) > schemas.MaxFileName {
		return fmt.Errorf(`must be the name of one package, such as "postfix", not %q`, o)
	}
	return nil
}

// DebconfQuestion names one.
type DebconfQuestion string

func (q DebconfQuestion) Check() error {
	if !debconfQuestion.MatchString(string(q)) || len(q) > schemas.MaxFileName {
		return fmt.Errorf(`must be a name such as "postfix/mailname", with no space or comma, not %q`, q)
	}
	return nil
}

// DebconfType is that of a question's template.
type DebconfType string

// DebconfPassword is the type whose answers debconf keeps from other accounts.
const DebconfPassword DebconfType = "password"

func (t DebconfType) Check() error {
	return field.CheckOneOf(t, "string", "boolean", "select", "multiselect", DebconfPassword, "note", "text", "title", "error")
}

// DebconfValue is an answer. No error quotes it.
type DebconfValue string

func (v DebconfValue) Check() error {
	switch {
	case strings.ContainsAny(string(v), "\r\n"):
		return errors.New("must be one line, since a package is given only the first; chomp() takes off a final line break")
	case strings.Contains(string(v), `\n`):
		return errors.New("must not hold a backslash before an n, which debconf reads back as a line break")
	}
	return schemas.CheckText(v)
}
