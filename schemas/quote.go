package schemas

import "strings"

const shellSafe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%+:,./_-"

// shellKeywords would be syntax, not a program, as the first word of a command.
var shellKeywords = map[string]bool{
	"case": true, "coproc": true, "do": true, "done": true, "elif": true, "else": true, "esac": true, "fi": true, "for": true,
	"function": true, "if": true, "in": true, "select": true, "then": true, "time": true, "until": true, "while": true,
}

// ShellQuote makes text one literal word for a POSIX shell.
func ShellQuote(text string) string {
	if text != "" && strings.Trim(text, shellSafe) == "" && !shellKeywords[text] {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// ShellJoin makes a command line whose words are exactly the given ones.
func ShellJoin(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellQuote(word)
	}
	return strings.Join(quoted, " ")
}
