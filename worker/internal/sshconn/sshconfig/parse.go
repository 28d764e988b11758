// Package sshconfig reads the OpenSSH client configuration as ssh does.
//
// It has a parser of its own because kevinburke/ssh_config (v1.6) refuses a whole file over any
// Match criterion but host and all, such as the "Match final all" that Fedora and RHEL ship. It also
// tests "Match host" against the alias rather than HostName, and so can pick another user or jump
// host than ssh does.
package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/sshsyntax"
)

const maxIncludeDepth = 16

var (
	lineEnds         = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	keywordOrComment = regexp.MustCompile(`^[a-z0-9]*$|^#`)
)

// Config is a parsed set of files. It is safe for concurrent use.
type Config struct {
	local Local
	names nameService
	files []*file
	// finalPass is set by "Match final", which makes ssh read everything twice.
	finalPass bool
	// spelled holds the words of every Host line.
	spelled map[string]bool
	// sources holds the files that each path or Include pattern led to.
	sources map[string][]os.FileInfo
}

// file indexes its blocks, so that a host does not pay for the blocks of ten thousand others.
type file struct {
	blocks  []block
	byName  map[string][]int
	general []int
}

// block is a Host or Match line and what follows. A file starts with one that has no header.
type block struct {
	header line
	lines  []line
}

type line struct {
	place   string // file:number
	keyword string // in lower case
	text    string
	words   []string
	// err is only reported to the hosts that the line applies to.
	err      error
	included []*file
}

// Load reads the named file, or with no name the user's file and then the one
// in systemDir. As with ssh -F, the name "none" reads nothing.
func Load(name, systemDir string, local Local) (*Config, error) {
	c := &Config{local: local, names: net.DefaultResolver, spelled: map[string]bool{}, sources: map[string][]os.FileInfo{}}
	userDir := filepath.Join(local.Home, ".ssh")
	var err error
	switch name {
	case "none":
	case "":
		err = errors.Join(
			c.add(filepath.Join(userDir, "config"), userDir, false),
			c.add(filepath.Join(systemDir, "ssh_config"), systemDir, false))
	default:
		err = c.add(local.ExpandHome(name), userDir, true)
	}
	return c, err
}

// Changed reports whether a file was edited, added or removed since Load.
func (c *Config) Changed() bool {
	for pattern, before := range c.sources {
		if _, now := glob(pattern); !slices.EqualFunc(before, now, Unchanged) {
			return true
		}
	}
	return false
}

// Unchanged reports whether two looks at a path found the same file with the same content.
func Unchanged(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// Lines splits one of OpenSSH's text files, whichever editor saved it.
func Lines(content []byte) []string {
	return slices.Collect(strings.Lines(lineEnds.Replace(strings.TrimPrefix(string(content), "\ufeff"))))
}

func glob(pattern string) (paths []string, infos []os.FileInfo) {
	matches, _ := filepath.Glob(pattern) // to ssh, too, a malformed pattern matches nothing
	for _, path := range matches {
		hidden := filepath.Base(path)[0] == '.' && filepath.Base(pattern)[0] != '.'
		if info, err := os.Stat(path); err == nil && !info.IsDir() && !hidden {
			paths, infos = append(paths, path), append(infos, info)
		}
	}
	return paths, infos
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace

func (c *Config) add(path, includeDir string, required bool) error {
	found, infos := glob(escapeGlob(path))
	c.sources[escapeGlob(path)] = infos
	if len(found) == 0 && !required {
		return nil
	}
	parsed, err := c.parse(path, includeDir, nil)
	c.files = append(c.files, parsed)
	return err
}

func (c *Config) parse(path, includeDir string, parents []string) (*file, error) {
	if slices.Contains(parents, path) || len(parents) > maxIncludeDepth {
		return nil, fmt.Errorf("%s is included in a loop", path)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f := &file{blocks: []block{{}}, general: []int{0}, byName: map[string][]int{}}
	for index, text := range Lines(content) {
		l := parseLine(text)
		l.place = fmt.Sprintf("%s:%d", path, index+1)
		if !keywordOrComment.MatchString(l.keyword) {
			// It may have been meant as a Host line, and then all that follows would go to the wrong host.
			return nil, fmt.Errorf("%s: %+.24q is not a keyword (the file must be plain UTF-8 text)", l.place, l.keyword)
		}
		if l.keyword == "host" {
			for _, word := range l.words {
				c.spelled[word] = true
			}
		}
		if l.keyword == "include" && l.err == nil {
			l.included, l.err = c.include(l.words, includeDir, append(parents, path))
		}
		if l.keyword == "match" && slices.ContainsFunc(l.words, func(word string) bool { return strings.EqualFold(word, "final") }) {
			c.finalPass = true
		}
		if l.keyword == "host" || l.keyword == "match" {
			f.startBlock(l)
		} else if l.keyword != "" && l.keyword[0] != '#' && !slices.Contains(harmless, l.keyword) {
			current := &f.blocks[len(f.blocks)-1]
			current.lines = append(current.lines, l)
		}
	}
	return f, nil
}

func (c *Config) include(patterns []string, includeDir string, parents []string) ([]*file, error) {
	var files []*file
	for _, pattern := range patterns {
		pattern, err := expand(pattern, tokens{'d': c.local.Home, 'u': c.local.User}, true)
		if err != nil {
			return nil, err
		}
		if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
			pattern = filepath.Join(escapeGlob(c.local.Home), rest)
		} else if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(escapeGlob(includeDir), pattern)
		}
		paths, infos := glob(pattern)
		c.sources[pattern] = infos
		for _, path := range paths {
			parsed, err := c.parse(path, includeDir, parents)
			if err != nil {
				return nil, err
			}
			files = append(files, parsed)
		}
	}
	return files, nil
}

func (f *file) startBlock(header line) {
	index := len(f.blocks)
	f.blocks = append(f.blocks, block{header: header})
	if header.keyword == "match" || header.err != nil || slices.ContainsFunc(header.words, sshsyntax.IsPattern) {
		f.general = append(f.general, index)
		return
	}
	for _, name := range header.words {
		name = strings.ToLower(name)
		f.byName[name] = append(f.byName[name], index)
	}
}

// candidates lists, in order, the blocks that may apply to a name.
func (f *file) candidates(name string) []int {
	indexes := slices.Concat(f.general, f.byName[strings.ToLower(name)])
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

var takeSeveralWords = []string{
	"host", "match", "include", "proxycommand", "userknownhostsfile", "globalknownhostsfile",
	"knownhostscommand", "revokedhostkeys", "rekeylimit", "canonicaldomains", "canonicalizepermittedcnames",
}

func parseLine(text string) line {
	text = strings.TrimSpace(text)
	end := strings.IndexAny(text, " \t=")
	if end < 0 {
		end = len(text)
	}
	l := line{keyword: strings.ToLower(text[:end])}
	l.keyword = cmp.Or(formerNames[l.keyword], l.keyword)
	l.text = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text[end:]), "="))
	l.words, l.err = sshsyntax.Words(l.text)
	switch {
	case l.err != nil:
	case len(l.words) == 0 || l.words[0] == "":
		l.err = errors.New("the value is missing")
	case len(l.words) > 1 && !slices.Contains(takeSeveralWords, l.keyword):
		l.err = errors.New("there is more than one value; quote one that holds spaces")
	}
	return l
}
