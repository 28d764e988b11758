package pypkg

import (
	"fmt"
	"regexp"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// Specifier is one exact version, or comparisons with commas between them, such as ">=2.31,<3". An empty one allows all.
type Specifier string

var clausePattern = regexp.MustCompile(`^(===|==|~=|!=|<=|>=|<|>)\s*([\w.!+*-]+)$`)

// clause is one comparison.
type clause struct {
	operator, text string
	version        version
	// prefix says that the version ends in ".*".
	prefix bool
}

func parseClause(written string) (c clause, valid bool) {
	parts := clausePattern.FindStringSubmatch(strings.TrimSpace(written))
	if parts == nil {
		return c, false
	}
	c.operator = parts[1]
	c.text, c.prefix = strings.CutSuffix(parts[2], ".*")
	c.version, valid = parseVersion(c.text)
	switch v := c.version; c.operator {
	case "===":
		return c, !c.prefix
	case "==", "!=":
		return c, valid && (!c.prefix || v.stage+v.post+v.dev+v.local == "")
	case "~=":
		valid = valid && len(v.release) > 1
	}
	return c, valid && !c.prefix && c.version.local == ""
}

func (c clause) allows(text string) bool {
	v, valid := parseVersion(text)
	if c.operator == "===" {
		return strings.EqualFold(text, c.text)
	} else if !valid {
		return false
	}
	bound := c.version
	switch c.operator {
	case "==":
		return c.equals(v)
	case "!=":
		return !c.equals(v)
	case "~=":
		return v.compare(bound) >= 0 && v.startsWith(bound.epoch, bound.release[:len(bound.release)-1])
	case "<=":
		return v.compare(bound) <= 0
	case ">=":
		return v.compare(bound) >= 0
	case "<":
		if bound.stage == "" && bound.dev == "" { // <2 is not meant to allow 2rc1.
			bound.dev = "0"
		}
		return v.compare(bound) < 0
	}
	if bound.post == "" && bound.dev == "" { // Nor is >2 meant to allow 2.post1.
		v.post, v.dev = "", ""
	}
	return v.compare(bound) > 0
}

// equals lets 1.0 accept the local build 1.0+cpu.
func (c clause) equals(v version) bool {
	if c.prefix {
		return v.startsWith(c.version.epoch, c.version.release)
	}
	return v.compare(c.version) == 0 && (c.version.local == "" || c.version.local == v.local)
}

func (s Specifier) clauses() (all []clause, valid bool) {
	if s == "" {
		return nil, true
	}
	for written := range strings.SplitSeq(s.Argument(), ",") {
		c, valid := parseClause(written)
		if !valid {
			return nil, false
		}
		all = append(all, c)
	}
	return all, true
}

func (s Specifier) Check() error {
	if _, valid := s.clauses(); !valid || s == "" {
		return fmt.Errorf(`must be a version such as "2.31.0", or a range such as ">=2.31,<3", "~=2.31" or "==2.*", not %q`, s)
	}
	return schemas.CheckText(s)
}

// Argument is what follows a package's name for pip.
func (s Specifier) Argument() string {
	if _, bare := parseVersion(string(s)); bare {
		return "==" + string(s)
	}
	return strings.TrimSpace(string(s))
}

// Exact is the one version that it allows, in a spelling that is the same for all that are equal. It is empty for a range.
func (s Specifier) Exact() string {
	if all, _ := s.clauses(); len(all) == 1 && all[0].operator == "==" && !all[0].prefix {
		return all[0].version.String()
	}
	return ""
}

// Clean is the same for all spellings of an exact version.
func (s Specifier) Clean() string {
	if exact := s.Exact(); exact != "" {
		return exact
	}
	return strings.Join(strings.Fields(string(s)), "")
}

// Allows judges an installed version. A pre-release counts like any other, as it does for pip once it is installed.
func (s Specifier) Allows(installed string) bool {
	all, valid := s.clauses()
	for _, c := range all {
		valid = valid && c.allows(installed)
	}
	return valid
}
