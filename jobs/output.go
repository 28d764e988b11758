package jobs

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/shellwords"
	"terraform.local/tfsystem/schemas/wait"
)

// Script formats a shell script. Every argument is quoted as one literal word.
func Script(format string, words ...string) string {
	quoted := make([]any, len(words))
	for i, word := range words {
		quoted[i] = shellwords.Quote(word)
	}
	return fmt.Sprintf(format, quoted...)
}

// A Cause turns a program's words for an error into ours.
type Cause struct {
	words   *regexp.Regexp
	code    schemas.Code
	message string
}

// Because is the cause of the errors that match a pattern. Each run of white space in them counts as one space, since some programs wrap lines.
func Because(pattern string, code schemas.Code, message string) Cause {
	return Cause{regexp.MustCompile(pattern), code, message}
}

// systemCauses are those of the C library.
var systemCauses = []Cause{
	Because("Permission denied", schemas.CodePermission, "permission denied"),
	Because("Operation not permitted", schemas.CodePermission, "operation not permitted"),
	Because("No space left on device", schemas.CodeHost, "no space left on device; free some space and apply again"),
	Because("uota exceeded", schemas.CodeHost, "disk quota exceeded; free some space and apply again"),
	Because("Read-only file system", schemas.CodeHost, "read-only file system; mount it read-write or choose another path"),
	Because("Not a directory", schemas.CodeHost, "part of the path is not a directory; remove that file or choose another path"),
}

// Err is nil if the script succeeded, and otherwise says why "doing", such as "create the directory", failed.
// It tries the given causes before those of the system. The script's own words go in the Detail.
func (o Output) Err(doing string, causes ...Cause) error {
	if o.ExitCode == 0 {
		return nil
	}
	said := strings.Join(strings.Fields(string(o.Stderr)), " ")
	for _, cause := range slices.Concat(causes, systemCauses) {
		if cause.words.MatchString(said) {
			return schemas.Failf(cause.code, "cannot %s: %s", doing, cause.message).WithDetail(o.Tail())
		}
	}
	return schemas.Failf(schemas.CodeHost, "cannot %s: exit code %d", doing, o.ExitCode).WithDetail(o.Tail())
}

// ErrOnly returns the output without Stdout, for the error of a script that prints content or secrets.
func (o Output) ErrOnly() Output { return Output{Stderr: o.Stderr, ExitCode: o.ExitCode} }

// Tail is the end of both streams, short enough for an error message.
func (o Output) Tail() string {
	const kept = 4 << 10
	var parts []string
	for _, stream := range [][]byte{o.Stdout, o.Stderr} {
		text := strings.TrimSpace(string(stream[max(0, len(stream)-kept):]))
		if len(stream) > kept {
			text = "[...] " + text
		}
		if text != "" {
			parts = append(parts, strings.ToValidUTF8(text, "\uFFFD"))
		}
	}
	return strings.Join(parts, "\n")
}

// Must runs a script with one of Host's Query, Lookup and Change, and makes
// its failure an error about "doing". It returns what the script printed.
func Must(ctx context.Context, run func(context.Context, string) (Output, error), doing, script string) (string, error) {
	output, err := run(ctx, script)
	if err != nil {
		return "", err
	}
	return string(output.Stdout), output.Err(doing)
}

// ExitChanged ends a script that finds other than what the job saw.
const ExitChanged = 91

// ErrChanged is the failure of such a script.
var ErrChanged error = schemas.Failf(schemas.CodeConflict, "something else changed it while this job worked on it, so it was left alone; apply again")

// MustChange is Must for Host.Change, with a script that prints nothing of use and may end with ExitChanged.
func MustChange(ctx context.Context, host Host, doing, script string) error {
	output, err := host.Change(ctx, script)
	return Changed(doing, output, err)
}

// Poll calls try, with a pause between the calls, until that is done or ctx ends.
func Poll(ctx context.Context, pause time.Duration, try func() (done bool, err error)) error {
	for {
		if done, err := try(); done || err != nil {
			return err
		}
		if err := wait.For(ctx, time.After(pause)); err != nil {
			return err
		}
	}
}

// About starts the message of a failure with its subject, where that is not the job's key. Other errors pass as they are.
func About(subject string, err error) error {
	if failure, is := errors.AsType[*schemas.Failure](err); is {
		return schemas.Failf(failure.Code, "%s: %s", subject, failure.Message).WithDetail(failure.Detail)
	}
	return err
}

// explainPermission adds who was refused, and the way out.
func explainPermission(ctx context.Context, host Host, err error) error {
	if !schemas.HasCode(err, schemas.CodePermission) {
		return err
	}
	login, loginErr := host.Login(ctx)
	if loginErr != nil {
		return err
	}
	advice := "set sudo = true"
	if login.UID == 0 {
		advice = "look for an immutable flag, a mount option or a security policy"
	}
	failure := schemas.AsFailure(err)
	return schemas.Failf(failure.Code, "%s for user %s; %s", failure.Message, login.User, advice).WithDetail(failure.Detail)
}
