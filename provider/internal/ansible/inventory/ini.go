package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

var (
	sectionLine = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$`)
	childLine   = regexp.MustCompile(`^([^:\]\s]+)\s*(?:#.*)?$`)

	// Python ends a line at these too.
	rareLineEnds = strings.NewReplacer("\u0085", "\n", "\u2028", "\n", "\u2029", "\n")
)

type iniReader struct {
	*graph
	at      vars.Origin
	current *group
	read    func(line string) error // as the section's type demands
	pending map[string]*reference
}

// reference is the use of a group that a later section of the file must declare.
type reference struct {
	at      vars.Origin
	name    string
	parents []*group
}

func (g *graph) readINI(path, text string) error {
	r := &iniReader{graph: g, at: vars.Origin{File: path}, current: g.groups[ungrouped], pending: map[string]*reference{}}
	r.read = r.readHost
	for line := range strings.Lines(rareLineEnds.Replace(text)) {
		r.at.Line++
		if err := r.readLine(strings.TrimSpace(line)); err != nil {
			return fmt.Errorf("%s: %w", r.at, err)
		}
	}
	if len(r.pending) > 0 {
		first := slices.MinFunc(slices.Collect(maps.Values(r.pending)), func(a, b *reference) int { return cmp.Compare(a.at.Line, b.at.Line) })
		return fmt.Errorf("%s: there is no group %s; check the spelling, or add the section [%[2]s]", first.at, first.name)
	}
	return nil
}

func (r *iniReader) readLine(line string) error {
	if line == "" || line[0] == '#' || line[0] == ';' {
		return nil
	}
	if line[0] == '[' {
		if parts := sectionLine.FindStringSubmatch(line); parts != nil {
			return r.startSection(parts[1], parts[2])
		}
		if strings.HasSuffix(line, "]") {
			return errors.New("a section is [GROUP], [GROUP:children] or [GROUP:vars], without spaces")
		}
	}
	return r.read(line)
}

func (r *iniReader) startSection(name, kind string) error {
	if err := checkName("group", name); err != nil {
		return err
	}
	if kind == "vars" && r.groups[name] == nil {
		r.refer(name)
	}
	r.current = r.group(name)
	switch kind {
	case "vars":
		r.read = r.readVariable
		return nil
	case "", "hosts":
		r.read = r.readHost
	case "children":
		r.read = r.readChild
	default:
		return errors.New("after the colon, a section has children or vars, in lower case")
	}
	if used := r.pending[name]; used != nil {
		delete(r.pending, name)
		for _, parent := range used.parents {
			if err := parent.addChild(r.current); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *iniReader) refer(name string) *reference {
	if r.pending[name] == nil {
		r.pending[name] = &reference{at: r.at, name: name}
	}
	return r.pending[name]
}

func (r *iniReader) readChild(line string) error {
	parts := childLine.FindStringSubmatch(line)
	if parts == nil {
		return errors.New("a line of [GROUP:children] is the name of one group")
	}
	if child := r.groups[parts[1]]; child != nil {
		return r.current.addChild(child)
	}
	used := r.refer(parts[1])
	used.parents = append(used.parents, r.current)
	return checkName("group", parts[1])
}

func (r *iniReader) readVariable(line string) error {
	name, text, isPair := strings.Cut(line, "=")
	if !isPair {
		return errors.New("a line of [GROUP:vars] is name=value")
	}
	name, value := strings.TrimSpace(name), evaluate(strings.TrimSpace(text), r.at)
	if err := checkVariable(name, value); err != nil {
		return err
	}
	return r.current.setVar(name, value)
}

func (r *iniReader) readHost(line string) error {
	words, err := splitWords(line)
	if err != nil {
		return err
	}
	// Ansible takes the last two for a host's name.
	switch pattern := words[0]; {
	case pattern == "---", strings.HasSuffix(pattern, ":"):
		return errors.New("a host's name cannot be --- or end in a colon")
	case strings.Contains(pattern, "="):
		return errors.New("the line has a variable where a host's name belongs; a group's variables go in [GROUP:vars]")
	case strings.ContainsAny(pattern, ",;"):
		return errors.New("a host's name has a comma or a semicolon; write one host to a line, and start a comment after it with #")
	}
	var own *vars.Dict
	for _, word := range words[1:] {
		name, text, isPair := strings.Cut(word, "=")
		if !isPair || name == "" {
			return errors.New("after a host come only name=value, with no space around the =, and with quotes around a value that has spaces")
		}
		value := evaluate(text, r.at)
		if err := checkVariable(name, value); err != nil {
			return err
		}
		own = cmp.Or(own, &vars.Dict{})
		own.Set(name, value)
	}
	return r.addHosts(r.current, words[0], own)
}
