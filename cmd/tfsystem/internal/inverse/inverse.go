// Package inverse reads a plan backwards: it finds the edits to the source files after which the plan would change nothing.
package inverse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
	"terraform.local/tfsystem/schemas/lists"
)

// Difference is a place where the configuration says one thing and some instances are another.
type Difference struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Instances are the addresses of those that differ in this way.
	Instances []string `json:"instances"`
	// Attribute is a path such as rule[1].port. It is empty if the difference is in none.
	Attribute string `json:"attribute,omitempty"`
	// Configured and Found are short forms of the values. They are empty for a secret.
	Configured string `json:"configured,omitempty"`
	Found      string `json:"found,omitempty"`
	// LeftAlone says why there is no edit.
	LeftAlone string `json:"left_alone,omitempty"`

	splices []splice
	// reader is, for an edit of a content file, the expression that names the file.
	reader place
	// private says that what was found is not for everyone on its host to read.
	private bool
}

// someOf names as many as fit in a line of text.
func someOf(names []string) string { return lists.Abbreviate(names, ", ", 3) }

func (d *Difference) String() string {
	var text string
	if d.File != "" {
		text = fmt.Sprintf("%s:%d: ", d.File, d.Line)
	}
	text += someOf(d.Instances)
	switch {
	case d.Found != "":
		text += fmt.Sprintf(": %s: %s -> %s", d.Attribute, d.Configured, d.Found)
	case d.Attribute != "":
		text += ": " + d.Attribute + " differs"
	}
	if d.LeftAlone != "" {
		text += "\n  left alone: " + d.LeftAlone
	}
	return text
}

func (d *Difference) leave(reason string) { d.LeftAlone, d.splices = reason, nil }

// Comparison is the differences of a plan, in the order of the files.
type Comparison struct {
	Differences []*Difference
}

// Compare takes a plan of the root module.
func Compare(root *module.Module, plan *tfjson.Plan, schemas *tfjson.ProviderSchemas) (*Comparison, error) {
	tree := &tree{modules: map[string]*module.Module{}, root: root.Dir, files: map[string]*file{}}
	if err := tree.add("", root, cmp.Or(plan.Config, &tfjson.Config{}).RootModule); err != nil {
		return nil, err
	}
	groups, err := tree.group(plan)
	if err != nil {
		return nil, err
	}
	c := &Comparison{}
	for _, g := range groups {
		c.Differences = append(c.Differences, g.differences(tree, schemas)...)
	}
	tree.skipSharedFiles(c.Differences)
	slices.SortStableFunc(c.Differences, func(a, b *Difference) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return c, nil
}

// attribute is one at the top of an instance.
type attribute struct{ instance, name string }

// attributes has that of each instance.
func (d *Difference) attributes() (all []attribute) {
	name := d.Attribute[:strings.IndexAny(d.Attribute+".", ".[")]
	for _, instance := range d.Instances {
		all = append(all, attribute{instance, name})
	}
	return all
}

// HasPrivate reports whether any difference is in private content.
func (c *Comparison) HasPrivate() bool {
	return slices.ContainsFunc(c.Differences, func(d *Difference) bool { return d.private })
}

// MarkPrivate takes from a comparison of digests which of these differences are in private content.
func (c *Comparison) MarkPrivate(concealed *Comparison) {
	isPrivate := map[attribute]bool{}
	for _, d := range concealed.Differences {
		for _, at := range d.attributes() {
			isPrivate[at] = isPrivate[at] || d.private
		}
	}
	for _, d := range c.Differences {
		d.private = slices.ContainsFunc(d.attributes(), func(at attribute) bool { return isPrivate[at] })
	}
}

// Unmet lists what a later comparison still finds in the attributes that this one edits, beyond what it leaves alone.
func (c *Comparison) Unmet(later *Comparison) (unmet []*Difference) {
	edited, allowed := map[attribute]bool{}, map[attribute]int{}
	for _, d := range c.Differences {
		for _, at := range d.attributes() {
			if d.LeftAlone == "" {
				edited[at] = true
			} else {
				allowed[at]++
			}
		}
	}
	for _, d := range later.Differences {
		isUnmet := false
		for _, at := range d.attributes() {
			allowed[at]--
			isUnmet = isUnmet || edited[at] && allowed[at] < 0
		}
		if isUnmet {
			unmet = append(unmet, d)
		}
	}
	return unmet
}
