package pypkg

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Line is one of a requirements file that bears on what is installed: a package, or another file.
type Line struct {
	Number int
	Requirement
	Specifier Specifier
	// Marker is empty if the line holds for every platform.
	Marker string
	// Include is the other file, as it is written. With Constrains, that only bounds the versions of what is wanted anyway.
	Include    string
	Constrains bool
}

var (
	commentPattern = regexp.MustCompile(`(^|\s)#.*`)
	includePattern = regexp.MustCompile(`^(-r|-c|--requirement[=\s]|--constraint[=\s])\s*("[^"]+"|'[^']+'|[^\s"'$]+)$`)
	// sourceOption says only where packages come from, or which of their files.
	sourceOption = regexp.MustCompile(`^(-[if]|--(index-url|extra-index-url|no-index|find-links|trusted-host|pre|prefer-binary|` +
		`no-binary|only-binary|require-hashes|use-feature)([=\s]|$))`)
	// lineOptions are such as --hash.
	lineOptions = regexp.MustCompile(`\s--?[a-zA-Z].*`)
	linePattern = regexp.MustCompile(`^(` + namePattern + `)\s*(\[[^\]]*\])?\s*(\([^;]*\)|[<>=!~][^;]*)?\s*(?:;(.+))?$`)
	fileSuffix  = regexp.MustCompile(`(?i)\.(whl|zip|tar|tgz|gz|bz2|xz)$`)
)

// ParseRequirements reads a requirements file. It refuses a line of which installed packages cannot tell whether it is met.
// No error quotes the text, which may hold a password.
func ParseRequirements(content []byte) (all []Line, err error) {
	// pip goes by a byte order mark, and PowerShell writes UTF-16.
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return nil, err
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), "\n")
	for i := 0; i < len(lines); i++ {
		number := i + 1
		var joined strings.Builder
		for ; i < len(lines)-1 && strings.HasSuffix(lines[i], `\`) && !strings.HasPrefix(strings.TrimSpace(lines[i]), "#"); i++ {
			joined.WriteString(strings.TrimSuffix(lines[i], `\`))
		}
		text := strings.TrimSpace(commentPattern.ReplaceAllString(joined.String()+commentPattern.ReplaceAllString(lines[i], ""), ""))
		if text == "" || sourceOption.MatchString(text) {
			continue
		}
		line, problem := parseLine(text)
		if problem != "" {
			return nil, fmt.Errorf("line %d %s", number, problem)
		}
		line.Number = number
		all = append(all, line)
	}
	return all, nil
}

func parseLine(text string) (line Line, problem string) {
	if parts := includePattern.FindStringSubmatch(text); parts != nil && !strings.Contains(text, "://") {
		return Line{Include: strings.Trim(parts[2], `"'`), Constrains: strings.HasPrefix(strings.TrimLeft(parts[1], "-"), "c")}, ""
	}
	parts := linePattern.FindStringSubmatch(lineOptions.ReplaceAllString(text, ""))
	switch {
	case parts == nil && (strings.ContainsAny(text, "/@") || strings.HasPrefix(text, "-e") || text[0] == '.'), parts != nil && fileSuffix.MatchString(parts[1]):
		return line, "names a URL, a path or an editable project, whose drift no plan could see; " +
			"build a wheel and offer it in find_links, or run pip with system_cmd"
	case parts == nil:
		return line, `is not a requirement such as "requests[socks]>=2.31", nor an option that is supported`
	}
	written := parts[1] + strings.TrimSuffix(parts[2], "[]")
	line = Line{Requirement: ParseRequirement(written), Specifier: Specifier(strings.Trim(parts[3], "() \t")), Marker: strings.TrimSpace(parts[4])}
	if _, valid := line.Specifier.clauses(); !valid || CheckRequirement(written) != nil {
		return line, "has extras or versions that PEP 508 does not allow"
	}
	return line, ""
}
