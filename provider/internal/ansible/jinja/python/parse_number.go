package python

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	integerText = regexp.MustCompile(`^[0-9a-z]+(_[0-9a-z]+)*$`)
	floatText   = regexp.MustCompile(`^[-+]?((\d+(_\d+)*(\.(\d+(_\d+)*)?)?|\.\d+(_\d+)*)(e[-+]?\d+(_\d+)*)?|inf|infinity|nan)$`)
	basePrefix  = map[string]int{"0b": 2, "0o": 8, "0x": 16}
)

func (r *Runtime) numberText(text string) string {
	r.Step(len(text))
	if strings.ContainsFunc(text, func(char rune) bool { return char > unicode.MaxASCII && unicode.IsDigit(char) }) {
		r.Fail("digits other than 0 to 9 are not supported")
	}
	return strings.ToLower(strings.TrimSpace(text))
}

// ParseInt is int(text, base).
func (r *Runtime) ParseInt(text string, base int) (number int64, ok bool) {
	digits, sign := r.numberText(text), ""
	if strings.HasPrefix(digits, "-") || strings.HasPrefix(digits, "+") {
		sign, digits = digits[:1], digits[1:]
	}
	if named := basePrefix[digits[:min(2, len(digits))]]; named != 0 && (base == 0 || base == named) {
		base, digits = named, strings.TrimPrefix(digits[2:], "_")
	} else if base == 0 {
		base = 10
	}
	if !integerText.MatchString(digits) {
		return 0, false
	}
	number, err := strconv.ParseInt(sign+strings.ReplaceAll(digits, "_", ""), base, 64)
	if errors.Is(err, strconv.ErrRange) {
		r.TooLarge()
	}
	return number, err == nil
}

// ToFloat is float(value).
func (r *Runtime) ToFloat(value Value) (number float64, ok bool) {
	text, is := AsText(value)
	if _, isBlank := value.(Blank); isBlank {
		r.Expected("a number", value)
	}
	if !is {
		return AsFloat(value)
	}
	if text = r.numberText(text); !floatText.MatchString(text) {
		return 0, false
	}
	if strings.HasSuffix(text, "nan") {
		text = "nan"
	}
	number, _ = strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64) // out of range is infinite, as in Python
	return number, true
}
