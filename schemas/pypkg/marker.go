package pypkg

import (
	"regexp"
	"slices"
	"strings"
)

// Platform has the values of PEP 508's variables for one Python, by name.
type Platform map[string]string

// maxMarker bounds how deep parentheses can nest.
const maxMarker = 4 << 10

var markerToken = regexp.MustCompile(`'[^']*'|"[^"]*"|[<>=!~]+|\w+|\S`)

// Meets evaluates a marker, such as `python_version < "3.12"`. It is not valid if it names a variable that the platform lacks.
func (p Platform) Meets(marker string) (meets, valid bool) {
	if len(marker) > maxMarker {
		return false, false
	}
	r := markerReader{platform: p, tokens: markerToken.FindAllString(marker, -1)}
	meets = r.alternatives()
	return meets, !r.failed && len(r.tokens) == 0
}

type markerReader struct {
	platform Platform
	tokens   []string
	failed   bool
}

func (r *markerReader) next() (token string) {
	if len(r.tokens) > 0 {
		token, r.tokens = r.tokens[0], r.tokens[1:]
	}
	return token
}

func (r *markerReader) accept(token string) bool {
	return len(r.tokens) > 0 && r.tokens[0] == token && r.next() == token
}

func (r *markerReader) alternatives() bool {
	holds := r.conditions()
	for r.accept("or") {
		holds = r.conditions() || holds
	}
	return holds
}

func (r *markerReader) conditions() bool {
	holds := r.comparison()
	for r.accept("and") {
		holds = r.comparison() && holds
	}
	return holds
}

func (r *markerReader) comparison() bool {
	if r.accept("(") {
		holds := r.alternatives()
		r.failed = !r.accept(")") || r.failed
		return holds
	}
	left := r.value()
	operator := r.next()
	if operator == "not" && r.accept("in") {
		return !strings.Contains(r.value(), left)
	}
	right := r.value()
	if operator == "in" {
		return strings.Contains(right, left)
	}
	_, isVersion := parseVersion(left)
	if c, valid := parseClause(operator + right); valid && isVersion {
		return c.allows(left)
	}
	orders, known := map[string][]int{"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">=": {0, 1}, ">": {1}}[operator]
	r.failed = r.failed || !known
	return slices.Contains(orders, strings.Compare(left, right))
}

func (r *markerReader) value() string {
	token := r.next()
	if len(token) > 1 && (token[0] == '"' || token[0] == '\'') {
		return token[1 : len(token)-1]
	}
	value, known := r.platform[token]
	r.failed = r.failed || !known
	return value
}
