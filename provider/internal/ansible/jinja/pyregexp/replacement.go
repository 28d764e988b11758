package pyregexp

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Part is a piece of the replacement of re.sub: Text, or if Group is not negative, what that group matched.
type Part struct {
	Text  string
	Group int
}

var groupReference = regexp.MustCompile(`^(?:g<(\w+)>|([1-9]\d?))`)

// Group finds a group by its number or name.
func (r *Regexp) Group(name string) (int, error) {
	group, err := strconv.Atoi(name)
	if err != nil {
		group = slices.Index(r.Names, name)
	}
	if group < 0 || group >= len(r.Names) {
		return 0, errors.New("the regular expression has no such group")
	}
	return group, nil
}

// Replacement reads a replacement such as `\1-\g<name>`.
func (r *Regexp) Replacement(text string) (parts []Part, err error) {
	for {
		before, after, found := strings.Cut(text, `\`)
		parts = append(parts, Part{before, -1})
		if !found {
			return parts, nil
		}
		part, length, err := r.escapedPart(after)
		if err != nil {
			return nil, err
		}
		parts, text = append(parts, part), after[length:]
	}
}

func (r *Regexp) escapedPart(text string) (part Part, length int, err error) {
	errEscape := errors.New(`the replacement has a backslash that means nothing; write \\ for one`)
	if text == "" || strings.ContainsAny(text[:1], "xuU") {
		return Part{}, 0, errEscape
	}
	if reference := groupReference.FindStringSubmatch(text); reference != nil && !numberEscape.MatchString(text) {
		group, err := r.Group(reference[1] + reference[2])
		return Part{Group: group}, len(reference[0]), err
	}
	char, length, err := escapedChar(text)
	if err != nil {
		return Part{}, 0, errEscape
	}
	if first := rune(text[0]); first > unicode.MaxASCII || first != '\\' && !unicode.IsLetter(first) && !unicode.IsDigit(first) {
		return Part{`\`, -1}, 0, nil
	}
	return Part{string(char), -1}, length, nil
}

// Text is what a group matched, if it took part.
func (m Match) Text(text string, group int) (matched string, has bool) {
	if m[2*group] < 0 {
		return "", false
	}
	return text[m[2*group]:m[2*group+1]], true
}
