package project

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	quotedWord  = regexp.MustCompile(`"([\w@.:\[\]-]+)"`)
	limitSetter = regexp.MustCompile(`(?is)\w*limit\w*"?\s*[=:]\s*\[.*?\]`)
)

// QuotedWords lists the strings in a module's files that could be names of hosts, but for those that set a limit.
func QuotedWords(dir string) (words []string) {
	entries, _ := os.ReadDir(dir) // Terraform has read it, and the files.
	for _, entry := range entries {
		switch filepath.Ext(strings.TrimSuffix(entry.Name(), ".json")) {
		case ".tf", ".tofu", ".tfvars":
			text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
			for _, match := range quotedWord.FindAllSubmatch(limitSetter.ReplaceAll(text, nil), -1) {
				words = append(words, string(match[1]))
			}
		}
	}
	return words
}
