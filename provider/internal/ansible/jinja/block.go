package jinja

import (
	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
	"terraform.local/tfsystem/provider/internal/ansible/jinja/syntax"
)

// block is one template's definition of a block.
type block struct {
	*syntax.Block
	program *program
}

func (r *renderer) addBlocks(p *program, c *context) {
	if c.blocks == nil && len(p.Blocks) > 0 {
		c.blocks = map[string][]block{}
	}
	r.AllocateItems(4 * len(p.Blocks))
	for name, definition := range p.Blocks {
		c.blocks[name] = append(c.blocks[name], block{definition, p})
	}
}

func (r *renderer) extend(f *frame, node *syntax.Extends) {
	if f.context.parent != nil {
		r.Fail("the template extends more than one other")
	}
	f.context.parent = r.mustLoadPart(f, node.Name)
}

func (r *renderer) blockTag(f *frame, node *syntax.Block) {
	if f.top && f.isMuted() {
		return
	}
	c := f.context
	definitions := c.blocks[node.Name]
	if node.Required && len(definitions) == 1 {
		r.Fail("the required block %s is not defined", node.Name)
	}
	if node.Scoped {
		c = r.derive(f, true)
		c.blocks = f.context.blocks
	}
	r.runBlock(definitions, c)
}

// runBlock runs the first definition. The others are for super().
func (r *renderer) runBlock(definitions []block, c *context) {
	r.Enter()
	defer r.Leave()
	first := definitions[0]
	f := r.enter(&frame{program: first.program, context: c}, first.Body)
	if len(definitions) > 1 {
		f.set("super", r.blockFunction(definitions[1:], c))
	}
	r.execute(f, first.Body.Statements)
}

func (r *renderer) blockFunction(definitions []block, c *context) python.Function {
	return func(*python.Call) python.Value {
		return r.capture(func() { r.runBlock(definitions, c) })
	}
}

// self is the variable whose attributes are the template's blocks.
type self struct {
	renderer *renderer
	context  *context
}

func (s self) TypeName() string { return "TemplateReference" }

func (s self) Attribute(name string) (value python.Value, has bool) {
	definitions, has := s.context.blocks[name]
	return s.renderer.blockFunction(definitions, s.context), has
}
