package pyyaml

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// The forms of YAML 1.1's types, from yaml.org/type.
var (
	intForm       = regexp.MustCompile(`^[-+]?(0b_*[01][01_]*|0x_*[[:xdigit:]][[:xdigit:]_]*|0[0-7_]*|[1-9][\d_]*(:[0-5]?\d)*)$`)
	floatForm     = regexp.MustCompile(`^(([-+]?\d[\d_]*\.|\.\d)[\d_]*([eE][-+]\d+)?|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
	timestampForm = regexp.MustCompile(`^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
)

// Tag is the type that Ansible gives to a scalar without quotes, such as "!!str" or "!!bool".
func Tag(text string) string {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return "!!null"
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return "!!bool"
	case "<<":
		return "!!merge"
	case "=":
		return "!!value"
	}
	switch {
	case !strings.ContainsAny(text[:1], "+-.0123456789"):
		return "!!str"
	case intForm.MatchString(text):
		return "!!int"
	case floatForm.MatchString(text):
		return "!!float"
	case timestampForm.MatchString(text):
		return "!!timestamp"
	}
	return "!!str"
}

// scalar makes a value of the tag's type, if the text is one.
func (s source) scalar(tag, text string, line int) (value vars.Value, ok bool) {
	switch tag {
	case "!!str", "!!python/unicode":
		return s.text(text, line), true
	case "!!null":
		return nil, true
	case "!!bool":
		word := strings.ToLower(text)
		return word == "yes" || word == "true" || word == "on", Tag(word) == "!!bool"
	case "!!int":
		return parseInt(text, s.at(line)), intForm.MatchString(text)
	case "!!float":
		return parseFloat(text)
	case "!!timestamp":
		// Python's dates print in one way alone, in another in a list, and in a third as JSON.
		return vars.Refused{Err: fmt.Errorf("%s: YAML reads this value as a date, and dates are not supported; put it in quotes", s.at(line))}, true
	}
	return nil, false
}

// Integer is the value of a well-formed integer in Go's notation. Python's have no limit, so one that does not fit is a vars.Refused.
func Integer(text string, origin vars.Origin) vars.Value {
	number, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		return tooLarge(origin)
	}
	return number
}

func tooLarge(origin vars.Origin) vars.Refused {
	return vars.Refused{Err: fmt.Errorf("%s: the number does not fit in 64 bits; put it in quotes", origin)}
}

func parseInt(text string, origin vars.Origin) vars.Value {
	text = strings.ReplaceAll(text, "_", "")
	if !strings.Contains(text, ":") {
		return Integer(text, origin)
	}
	var sum int64
	for part := range strings.SplitSeq(strings.TrimLeft(text, "+-"), ":") {
		digit, err := strconv.ParseInt(part, 10, 64)
		if err != nil || sum > (math.MaxInt64-digit)/60 {
			return tooLarge(origin)
		}
		sum = sum*60 + digit
	}
	if text[0] == '-' {
		return -sum
	}
	return sum
}

func parseFloat(text string) (number float64, ok bool) {
	text = strings.ToLower(strings.ReplaceAll(text, "_", ""))
	text = strings.NewReplacer(".inf", "inf", ".nan", "nan").Replace(text)
	parts := strings.Split(strings.TrimLeft(text, "+-"), ":")
	// From the last digit, as the order of the sums decides the rounding.
	for i, weight := len(parts)-1, 1.0; i >= 0; i, weight = i-1, weight*60 {
		digit, err := strconv.ParseFloat(parts[i], 64)
		if err != nil && !math.IsInf(digit, 0) {
			return 0, false
		}
		number += float64(digit * weight)
	}
	if text[0] == '-' {
		return -number, true
	}
	return number, true
}
