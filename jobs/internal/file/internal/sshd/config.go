package sshd

import (
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/sshsyntax"
)

// The keywords that decide whether a key is read, in lower case.
const (
	authorizedKeysFile   = "authorizedkeysfile"
	pubkeyAuthentication = "pubkeyauthentication"
	strictModes          = "strictmodes"
	revokedKeys          = "revokedkeys"
)

const (
	configDir = "/etc/ssh"
	// maxDepth is sshd's own bound on Include.
	maxDepth = 16
	// maxIncludes ends a configuration that includes itself many times over.
	maxIncludes = 1000
)

// A setting is a line with one of those keywords.
type setting struct {
	keyword string
	values  []string
	// within has the words of the Match lines that it stands under: one for each file that it is included through.
	within [][]string
}

// A parser gathers settings in the order in which sshd meets them. It passes over what sshd would reject.
type parser struct {
	// read returns the content of the files that a pattern names, in order.
	read     func(pattern string) ([]string, error)
	settings []setting
	includes int
}

func (p *parser) include(pattern string, within [][]string, depth int) error {
	p.includes++
	if depth > maxDepth || p.includes > maxIncludes {
		return nil
	}
	if !path.IsAbs(pattern) {
		pattern = configDir + "/" + pattern
	}
	files, err := p.read(pattern)
	for _, content := range files {
		if err := p.parse(content, within, depth); err != nil {
			return err
		}
	}
	return err
}

func (p *parser) parse(content string, outer [][]string, depth int) error {
	within := outer
	for line := range strings.Lines(content) {
		switch keyword, values := splitLine(line); keyword {
		case "match":
			within = append(slices.Clone(outer), values)
		case "include":
			for _, pattern := range values {
				if err := p.include(pattern, within, depth+1); err != nil {
					return err
				}
			}
		case authorizedKeysFile, pubkeyAuthentication, strictModes, revokedKeys:
			if len(values) > 0 {
				p.settings = append(p.settings, setting{keyword, values, within})
			}
		}
	}
	return nil
}

const blanks = " \t\r\n\f"

func splitLine(line string) (keyword string, values []string) {
	line = strings.Trim(line, blanks)
	end := strings.IndexAny(line, blanks+"=")
	if end < 0 {
		return "", nil
	}
	rest := strings.TrimPrefix(strings.TrimLeft(line[end:], blanks), "=")
	values, _ = sshsyntax.Words(rest) // sshd does not start with a quote left open.
	return strings.ToLower(strings.Trim(line[:end], `"`)), values
}
