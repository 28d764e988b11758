package pyregexp

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var errSyntax = errors.New("the regular expression is not valid, or not supported")

var (
	// shorthands have what \d and the like match in Python, which is more than ASCII, as the inside of a class.
	shorthands = map[byte]string{'d': `\p{Nd}`, 'w': `\pL\pN_`, 's': `\t-\r\x1c-\x1f\x85\pZ`}

	leadingFlags   = regexp.MustCompile(`^\(\?[ims]+\)`)
	groupStart     = regexp.MustCompile(`^\((\?P<[A-Za-z_]\w*>|\?[is]*(-[is]+)?:)?`)
	counted        = regexp.MustCompile(`^\{(\d+|\d*,\d*)\}`)
	repeatedAnchor = regexp.MustCompile(`^([$^]|\\[AZbB])([*+?]|\{(\d+|\d*,\d*)\})`)
	numberEscape   = regexp.MustCompile(`^(x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|0[0-7]{0,2}|[0-3][0-7]{2})`)
)

// translator rewrites Python's syntax as Go's.
type translator struct {
	rest string
	out  strings.Builder
}

func translate(pattern string) (string, error) {
	flags := leadingFlags.FindString(pattern)
	t := translator{rest: pattern[len(flags):]}
	t.out.WriteString(flags)
	for t.rest != "" {
		if err := t.element(); err != nil {
			return "", err
		}
	}
	return t.out.String(), nil
}

func (t *translator) replace(length int, with string) {
	t.out.WriteString(with)
	t.rest = t.rest[length:]
}

func (t *translator) element() error {
	if repeatedAnchor.MatchString(t.rest) {
		return errSyntax
	}
	switch t.rest[0] {
	case '\\':
		if at := strings.IndexByte("AZbB", t.afterBackslash()); at >= 0 {
			t.replace(2, `\`+"AzbB"[at:at+1])
			return nil
		}
		t.out.WriteByte('[')
		_, err := t.member()
		t.out.WriteByte(']')
		return err
	case '[':
		return t.class()
	case '(':
		start := groupStart.FindString(t.rest)
		if strings.HasPrefix(t.rest[len(start):], "?") {
			return errors.New("the regular expression has a lookahead, lookbehind or other (?...) that is not supported; capture what you need in a group")
		}
		t.replace(len(start), start)
	case '{':
		t.count()
	default:
		t.replace(1, t.rest[:1])
	}
	return nil
}

func (t *translator) count() {
	count := counted.FindString(t.rest)
	if count == "" {
		t.replace(1, `\{`)
		return
	}
	bounds := strings.Split(strings.Trim(count, "{}"), ",")
	for i, bound := range bounds {
		if number, _ := strconv.Atoi(bound); bound != "" || i == 0 {
			bounds[i] = strconv.Itoa(number)
		}
	}
	t.replace(len(count), "{"+strings.Join(bounds, ",")+"}")
}

func (t *translator) afterBackslash() byte {
	if len(t.rest) < 2 {
		return 0
	}
	return t.rest[1]
}

func (t *translator) class() error {
	t.replace(1, "[")
	if strings.HasPrefix(t.rest, "^") {
		t.replace(1, "^")
	}
	for first := true; first || !strings.HasPrefix(t.rest, "]"); first = false {
		single, err := t.member()
		if err == nil && strings.HasPrefix(t.rest, "-") && !strings.HasPrefix(t.rest, "-]") {
			t.replace(1, "-")
			if last, _ := t.member(); !single || !last {
				err = errSyntax
			}
		}
		if err != nil {
			return err
		}
	}
	t.replace(1, "]")
	return nil
}

// member writes one character or shorthand, as the inside of a class.
func (t *translator) member() (single bool, err error) {
	if t.rest == "" || t.rest == `\` {
		return false, errSyntax
	}
	char, length := utf8.DecodeRuneInString(t.rest)
	if char == '\\' {
		letter := t.afterBackslash()
		if class, is := shorthands[letter]; is {
			t.replace(2, class)
			return false, nil
		}
		if class, is := shorthands[letter+'a'-'A']; is {
			t.replace(2, complement(class))
			return false, nil
		}
		if char, length, err = escapedChar(t.rest[1:]); err != nil {
			return false, err
		}
		length++
	}
	t.replace(length, fmt.Sprintf(`\x{%x}`, char))
	return true, nil
}

// escapedChar reads what follows a backslash.
func escapedChar(text string) (char rune, length int, err error) {
	if escape := numberEscape.FindString(text); escape != "" {
		digits, base := escape, 8
		if unicode.IsLetter(rune(escape[0])) {
			digits, base = escape[1:], 16
		}
		code, _ := strconv.ParseInt(digits, base, 32)
		return rune(code), len(escape), nil
	}
	char, length = utf8.DecodeRuneInString(text)
	switch at := strings.IndexRune("abfnrtv", char); {
	case at >= 0:
		return rune("\a\b\f\n\r\t\v"[at]), 1, nil
	case '1' <= char && char <= '9':
		return 0, 0, errors.New("the regular expression refers back to a group, which is not supported")
	case char < utf8.RuneSelf && unicode.IsLetter(char):
		return 0, 0, errSyntax
	}
	return char, length, nil
}

func complement(class string) string {
	tree, _ := syntax.Parse("[^"+class+"]", syntax.Perl)
	var ranges strings.Builder
	for i := 0; i < len(tree.Rune); i += 2 {
		fmt.Fprintf(&ranges, `\x{%x}-\x{%x}`, tree.Rune[i], tree.Rune[i+1])
	}
	return ranges.String()
}
