package field

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Path is an absolute path that names its target plainly.
type Path string

func (p Path) Check() error {
	names := strings.Split(string(p), "/")
	switch {
	case len(p) > schemas.MaxPath:
		return fmt.Errorf("is %d bytes long; the limit for a path is %d", len(p), schemas.MaxPath)
	case !path.IsAbs(string(p)):
		return fmt.Errorf("must be an absolute path, starting with /, not %q", p)
	case slices.Contains(names, ".."):
		// What ".." means depends on links, so it would defeat the guard on "/".
		return errors.New(`must not go through ".."`)
	case slices.ContainsFunc(names, func(name string) bool { return len(name) > schemas.MaxFileName }):
		return fmt.Errorf("holds a name longer than the limit of %d bytes", schemas.MaxFileName)
	}
	return schemas.CheckText(p)
}

func (p Path) Clean() string { return path.Clean(string(p)) }

// FilePath is the Path of something that is not a directory.
type FilePath string

func (p FilePath) Check() error {
	if strings.HasSuffix(string(p), "/") || strings.HasSuffix(string(p), "/.") {
		return fmt.Errorf("must end in a file name, not %q", p)
	}
	return Path(p).Check()
}

func (p FilePath) Clean() string { return Path(p).Clean() }

// AccountName is the name of a user or a group.
type AccountName string

func (n AccountName) Check() error {
	name := string(n)
	if _, err := strconv.ParseInt(name, 10, 64); err == nil {
		return fmt.Errorf("must be a name, not the number %s; an id goes in uid or gid, where there is such an attribute", name)
	}
	forbidden := func(r rune) bool { return r == ':' || r == ',' || r == '/' || unicode.IsControl(r) }
	if name == "" || len(name) > schemas.MaxFileName || name[0] == '-' || name != strings.TrimSpace(name) || strings.ContainsFunc(name, forbidden) {
		return fmt.Errorf("%q is not the name of a user or a group", name)
	}
	return nil
}

// List has plain strings, each of which must be a valid Element.
type List[Element interface {
	~string
	Checker
}] []string

func (list List[Element]) Check() error {
	for _, text := range list {
		if err := Element(text).Check(); err != nil {
			return err
		}
	}
	return nil
}

// CheckOneOf accepts the values of a type that has only a few.
func CheckOneOf[T ~string](value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	quoted := lists.Map(allowed, func(one T) string { return strconv.Quote(string(one)) })
	last := len(quoted) - 1
	return fmt.Errorf("must be %s or %s, not %q", strings.Join(quoted[:last], ", "), quoted[last], string(value))
}

// ID is the id of a user or a group.
type ID int64

func (id ID) Check() error {
	if id < 0 || id > schemas.MaxID {
		return fmt.Errorf("must be from 0 to %d", int64(schemas.MaxID))
	}
	return nil
}

// Content is text that travels in a spec.
type Content string

func (c Content) Check() error { return checkInlineSize(len(c)) }

// Bytes is binary Content. Its attribute is in base64.
type Bytes []byte

func (b Bytes) Check() error { return checkInlineSize(len(b)) }

func checkInlineSize(size int) error {
	if size > schemas.MaxInlineContent {
		return fmt.Errorf("is %d bytes long; the limit for inline content is 16 MiB, so upload it with a file's source", size)
	}
	return nil
}

// Script is a command for /bin/sh.
type Script string

func (s Script) Check() error {
	if strings.TrimSpace(string(s)) == "" {
		return errors.New("must hold a command")
	}
	return schemas.CheckText(s)
}

// Env is environment variables, by name.
type Env map[string]string

var envName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (e Env) Check() error {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if err := CheckEnvName(name); err != nil {
			return err
		}
		if err := schemas.CheckText(name + "=" + e[name]); err != nil {
			return fmt.Errorf("%s %w", name, err)
		}
	}
	return nil
}

// CheckEnvName accepts what a shell can export.
func CheckEnvName(name string) error {
	if !envName.MatchString(name) {
		return fmt.Errorf("%q is not a variable name: use letters, digits and _, and no digit first", name)
	}
	return nil
}
