package inventory

import (
	"errors"
	"fmt"
	"slices"

	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// yamlFile is kept for the lines of errors. Its methods take the path of keys that leads to their value.
type yamlFile struct{ path, text string }

func (f yamlFile) origin(keys ...string) vars.Origin {
	return vars.Origin{File: f.path, Line: pyyaml.Line(f.text, keys...)}
}

func (f yamlFile) locate(err error, keys []string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.origin(keys...), err)
}

func below(keys []string, key vars.Value) []string { return append(slices.Clip(keys), fmt.Sprint(key)) }

func (f yamlFile) readGroups(g *graph, groups *vars.Dict) error {
	if plugin, _ := groups.Get("plugin"); plugin != nil {
		return fmt.Errorf("%s: this configures a plugin, and dynamic inventories are never run; %s", f.origin("plugin"), exportAdvice)
	}
	if _, has := groups.Get("_meta"); has {
		return fmt.Errorf("%s: this is the output of a dynamic inventory, which is no inventory file; %s", f.origin("_meta"), exportAdvice)
	}
	for name, body := range groups.All() {
		if _, err := f.readGroup(g, name, body, below(nil, name)); err != nil {
			return err
		}
	}
	return nil
}

func (f yamlFile) readGroup(g *graph, key, body vars.Value, keys []string) (*group, error) {
	name, err := nameOf("group", key)
	if err != nil {
		return nil, f.locate(err, keys)
	}
	group := g.group(name)
	if body == nil {
		return group, nil
	}
	sections, isMapping := body.(*vars.Dict)
	if !isMapping {
		return nil, f.locate(errors.New("a group must be a mapping with hosts, children or vars"), keys)
	}
	for section, value := range sections.All() {
		if err := f.readSection(g, group, section, value, below(keys, section)); err != nil {
			return nil, err
		}
	}
	return group, nil
}

func (f yamlFile) readSection(g *graph, group *group, section, value vars.Value, keys []string) error {
	if value == nil {
		return nil
	}
	if section != "hosts" && section != "children" && section != "vars" {
		return f.locate(fmt.Errorf("the group %s may have only hosts, children and vars; check the spelling and the indentation", group.name), keys)
	}
	entries, isMapping := value.(*vars.Dict)
	if only, isText := value.(string); isText && section != "vars" {
		entries = &vars.Dict{}
		entries.Set(only, nil)
	} else if !isMapping {
		return f.locate(fmt.Errorf("%s must be a mapping: each name has a colon after it, and no dash before it", section), keys)
	}
	for key, value := range entries.All() {
		var err error
		switch keys := below(keys, key); section {
		case "hosts":
			err = f.readHost(g, group, key, value, keys)
		case "children":
			err = f.readChild(g, group, key, value, keys)
		default:
			if err = checkVariable(key, value); err == nil {
				err = group.setVar(key, value)
			}
			err = f.locate(err, keys)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f yamlFile) readChild(g *graph, parent *group, key, body vars.Value, keys []string) error {
	child, err := f.readGroup(g, key, body, keys)
	if err != nil {
		return err
	}
	return f.locate(parent.addChild(child), keys)
}

func (f yamlFile) readHost(g *graph, group *group, key, body vars.Value, keys []string) error {
	pattern, err := nameOf("host", key)
	if err != nil {
		return f.locate(err, keys)
	}
	own, err := f.variables(body, keys...)
	if err != nil {
		return err
	}
	return f.locate(g.addHosts(group, pattern, own), keys)
}

// variables is nil for an empty value.
func (f yamlFile) variables(value vars.Value, keys ...string) (*vars.Dict, error) {
	if list, isList := value.([]vars.Value); value == nil || value == "" || isList && len(list) == 0 {
		return nil, nil
	}
	if refused, is := value.(vars.Refused); is {
		return nil, refused.Err
	}
	dict, isMapping := value.(*vars.Dict)
	if !isMapping {
		return nil, f.locate(errors.New("variables must be a mapping, written as `name: value`"), keys)
	}
	for key, value := range dict.All() {
		if err := checkVariable(key, value); err != nil {
			return nil, f.locate(err, below(keys, key))
		}
	}
	return dict, nil
}

func nameOf(what string, key vars.Value) (string, error) {
	name, isText := key.(string)
	if !isText {
		return "", fmt.Errorf("YAML reads the %s's name as a number, a boolean or null; put it in quotes", what)
	}
	return name, checkName(what, name)
}
