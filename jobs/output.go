package jobs

import (
	"context"
	"fmt"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/shellwords"
)

// Script formats a shell script. Every argument is quoted as one literal word.
func Script(format string, words ...string) string {
	quoted := make([]any, len(words))
	for i, word := range words {
		quoted[i] = shellwords.Quote(word)
	}
	return fmt.Sprintf(format, quoted...)
}

// causes turns the C library's words for an error into ours.
var causes = []struct {
	words   string
	code    schemas.Code
	message string
}{
	{"Permission denied", schemas.CodePermission, "permission denied"},
	{"Operation not permitted", schemas.CodePermission, "operation not permitted"},
	{"No space left on device", schemas.CodeHost, "no space left on device; free some space and apply again"},
	{"uota exceeded", schemas.CodeHost, "disk quota exceeded; free some space and apply again"},
	{"Read-only file system", schemas.CodeHost, "read-only file system; mount it read-write or choose another path"},
	{"Not a directory", schemas.CodeHost, "part of the path is not a directory; remove that file or choose another path"},
}

// Err is nil if the script succeeded, and otherwise says why "doing", such as
// "create the directory", failed. The script's own words go in the Detail.
func (o Output) Err(doing string) error {
	if o.ExitCode == 0 {
		return nil
	}
	for _, cause := range causes {
		if strings.Contains(string(o.Stderr), cause.words) {
			return schemas.Failf(cause.code, "cannot %s: %s", doing, cause.message).WithDetail(o.Tail())
		}
	}
	return schemas.Failf(schemas.CodeHost, "cannot %s: exit code %d", doing, o.ExitCode).WithDetail(o.Tail())
}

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
