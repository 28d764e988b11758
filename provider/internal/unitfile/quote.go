package unitfile

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

const environment = "Environment"

var (
	commandKey = regexp.MustCompile(`^Exec(Condition|(Start|Reload|Stop)(Pre|Post)?)$`)
	// rawPrefix is the start of a command for which systemd expands no variables.
	rawPrefix = regexp.MustCompile(`^[-@+!|]*:`)
	plainWord = regexp.MustCompile(`^[\w@%$+=:,./!-]+$`)
	// assignment starts a variable in an Environment line.
	assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)
)

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

// continues reports whether systemd would join the next line to this one.
func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// formatSyntax keeps text, which is in systemd's syntax already, to one line.
func formatSyntax(key, text string) (string, error) {
	lines := strings.Split(strings.Trim(strings.ReplaceAll(text, "\r\n", "\n"), " \t\n"), "\n")
	for i, line := range lines {
		switch last := i == len(lines)-1; {
		case last && continues(line):
			return "", errors.New("ends in a backslash, which would swallow the next line; double it or drop it")
		case last:
		case continues(line):
			lines[i] = line[:len(line)-1]
		default:
			return "", errors.New("holds a line break; use a list for several lines, and for literal text a command's list of arguments or Environment's map")
		}
	}
	text = strings.Join(lines, " ")
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return isControl(r) && r != '\t' }):
		return "", errors.New("holds a control character, which only a command's list of arguments or Environment's map can carry")
	case commandKey.MatchString(key) && strings.HasPrefix(text, "--"):
		return "", errors.New(`has an option in place of a command; write one command's arguments as a list in a list, [["program", "--option"]]`)
	case key == environment && isOneVariable(text):
		return `"` + text + `"`, nil
	}
	return text, nil
}

// isOneVariable spots an unquoted value with spaces, of which systemd would keep only the first word.
func isOneVariable(text string) bool {
	return assignment.MatchString(text) && !strings.ContainsAny(text, `"'\`) &&
		slices.ContainsFunc(strings.Fields(text), func(word string) bool { return !assignment.MatchString(word) })
}

func formatCommand(words []tftypes.Value) (string, error) {
	quoted := make([]string, len(words))
	expands := true
	for i, word := range words {
		text, ok := textOf(word)
		if !ok {
			return "", fmt.Errorf("has a command whose word %d is null or not text; drop it with compact() or flatten()", i+1)
		}
		if err := schemas.CheckText(text); err != nil {
			return "", fmt.Errorf("has a command whose word %d %w", i+1, err)
		}
		if i == 0 { // systemd expands no variable in the program's path.
			expands = !rawPrefix.MatchString(text)
		} else if expands {
			text = strings.ReplaceAll(text, "$", "$$")
		}
		quoted[i] = quote(text)
	}
	if len(quoted) == 0 || quoted[0] == quote("") {
		return "", errors.New("has a command with no program")
	}
	return strings.Join(quoted, " "), nil
}

func formatVariables(variables map[string]tftypes.Value) (lines []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if err := field.CheckEnvName(name); err != nil {
			return nil, fmt.Errorf("has a bad name: %w", err)
		}
		if variables[name].IsNull() {
			continue
		}
		text, ok := textOf(variables[name])
		if !ok {
			return nil, fmt.Errorf("has a variable %s that is not text", name)
		}
		if err := schemas.CheckText(text); err != nil {
			return nil, fmt.Errorf("has a variable %s that %w", name, err)
		}
		lines = append(lines, quote(name+"="+text))
	}
	return lines, nil
}

// quote makes text one word, with no specifier or escape in it.
func quote(text string) string {
	text = strings.ReplaceAll(text, "%", "%%")
	if plainWord.MatchString(text) {
		return text
	}
	var word strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			word.WriteString(`\` + string(r))
		case r == '\n':
			word.WriteString(`\n`)
		case isControl(r):
			fmt.Fprintf(&word, `\x%02x`, r)
		default:
			word.WriteRune(r)
		}
	}
	return `"` + word.String() + `"`
}
