package syntax

import (
	"maps"
	"slices"
	"strings"
)

// statements reads up to a tag with one of these names, and stops at the name. With none, it reads to the end.
func (p *parser) statements(ends ...string) (statements []Statement) {
	defer p.restoreDepth(p.depth)
	p.deepen()
	firstLine := p.peek().line
	for {
		var node Node
		start := p.next()
		switch start.kind {
		case kindText:
			node = &Text{start.text}
		case kindVariableStart:
			node = &Print{p.tuple(p.expression)}
			p.expectKind(kindVariableEnd)
		case kindBlockStart:
			if p.peek().is(ends...) {
				return statements
			}
			node = p.tag(ends)
			p.expectKind(kindBlockEnd)
		default:
			if len(ends) > 0 {
				fail(firstLine, "what starts here has no %s", ends[len(ends)-1])
			}
			return statements
		}
		statements = append(statements, Statement{start.line, node})
	}
}

// enclosed reads from the end of an opening tag to the name of the closing one.
func (p *parser) enclosed(ends ...string) []Statement {
	p.skip(":")
	p.expectKind(kindBlockEnd)
	return p.statements(ends...)
}

func (p *parser) until(end string) []Statement {
	statements := p.enclosed(end)
	p.next()
	return statements
}

func (p *parser) tag(ends []string) Node {
	name := p.expectKind(kindName)
	switch name.text {
	case "if":
		return p.ifTag()
	case "for":
		return p.forTag()
	case "set":
		return p.setTag()
	case "with":
		return p.withTag()
	case "filter":
		return &Emit{p.capture("endfilter", true)}
	case "print":
		return &Print{p.expression()}
	case "macro":
		target := Target{Name: p.assignable()}
		p.scope.assign(target)
		return &Set{target, p.macro(target.Name, p.parameters(), "endmacro")}
	case "call":
		return p.callTag()
	case "block":
		return p.blockTag()
	case "extends":
		if p.scope != p.scopes[0] {
			p.fail("extends must be at the top of the template")
		}
		return &Extends{p.expression()}
	case "include":
		return p.includeTag()
	case "import":
		return p.importTag()
	case "from":
		return p.fromTag()
	case "do":
		fail(name.line, "the tag do is an extension, which is off in Ansible too; write {%% set _ = ... %%}")
	case "break", "continue":
		fail(name.line, "the tag %s is an extension, which is off in Ansible too; write {%% for ... in ... if ... %%}", name.text)
	case "autoescape":
		fail(name.line, "the tag autoescape is not supported; use the filter escape")
	}
	if len(ends) > 0 {
		fail(name.line, "unknown or misplaced tag; the open one goes on with %s", strings.Join(ends, " or "))
	}
	fail(name.line, "unknown tag, or the end of one that is not open")
	return nil
}

func (p *parser) ifTag() *If {
	defer p.restoreDepth(p.depth)
	p.deepen()
	p.scope.conditions++
	node := &If{Condition: p.tuple(p.or)}
	node.Then = p.enclosed("elif", "else", "endif")
	switch next := p.next(); next.text {
	case "elif":
		node.Else = []Statement{{next.line, p.ifTag()}}
	case "else":
		node.Else = p.until("endif")
	}
	p.scope.conditions--
	return node
}

func (p *parser) forTag() *For {
	node := &For{Target: p.targets(false)}
	if node.Target.assigns("loop") {
		p.fail("the name loop belongs to the for tag")
	}
	p.expect("in")
	node.Items = p.tuple(p.or)
	if p.skip("if") {
		p.scoped(func(*Body) { node.Condition = p.expression() })
	}
	node.Recursive = p.skip("recursive")
	node.Body = p.scoped(func(body *Body) {
		p.scope.inLoop, p.scope.captured = true, p.scope.captured || node.Recursive
		p.scope.declare(node.Target)
		body.Statements = p.enclosed("else", "endfor")
	})
	if p.next().text == "else" {
		node.Else = p.scoped(func(body *Body) { body.Statements = p.until("endfor") })
	}
	return node
}

func (p *parser) setTag() *Set {
	node := &Set{Target: p.targets(true)}
	if p.scope.inLoop && node.Target.assigns("loop") {
		p.fail("the name loop belongs to the for tag")
	}
	if p.skip("=") {
		node.Value = p.tuple(p.expression)
	} else {
		node.Value = p.capture("endset", p.skip("|"))
	}
	p.scope.assign(node.Target)
	return node
}

// capture reads the filters of an opening tag, and what it encloses.
func (p *parser) capture(end string, filtered bool) Expression {
	defer p.restoreDepth(p.depth)
	node := &Capture{Result: &Name{Captured, p.peek().line}}
	node.Body = p.scoped(func(body *Body) {
		for ; filtered; filtered = p.skip("|") {
			node.Result = p.filter(node.Result)
		}
		maps.Copy(p.scope.parent.mentioned, p.scope.mentioned)
		p.scope.captured = true
		body.Statements = p.until(end)
	})
	return node
}

func (p *parser) withTag() *With {
	node := &With{}
	for p.peek().kind != kindBlockEnd {
		if len(node.Assignments) > 0 {
			p.expect(",")
		}
		target := p.targets(false)
		p.expect("=")
		node.Assignments = append(node.Assignments, Set{target, p.expression()})
	}
	node.Body = p.scoped(func(body *Body) {
		for _, assignment := range node.Assignments {
			p.scope.declare(assignment.Target)
		}
		body.Statements = p.until("endwith")
	})
	return node
}

func (p *parser) targets(withAttributes bool) Target {
	defer p.restoreDepth(p.depth)
	p.deepen()
	first := p.target(withAttributes)
	if !p.peek().is(",") {
		return first
	}
	parts := []Target{first}
	for p.skip(",") && !p.peek().is(")") {
		parts = append(parts, p.target(withAttributes))
	}
	return Target{Parts: parts}
}

func (p *parser) target(withAttributes bool) Target {
	if p.skip("(") {
		target := p.targets(false)
		p.expect(")")
		return target
	}
	target := Target{Name: p.assignable()}
	if withAttributes && p.skip(".") {
		target.Attribute = p.expectKind(kindName).text
	}
	return target
}

func (t Target) assigns(name string) bool {
	return t.Name == name && t.Attribute == "" || slices.ContainsFunc(t.Parts, func(part Target) bool { return part.assigns(name) })
}

func (p *parser) assignable() string {
	name := p.expectKind(kindName)
	if _, is := namedConstants[name.text]; is {
		fail(name.line, "%s cannot be assigned to", name.text)
	}
	return name.text
}

// parameters reads a macro's signature in a scope of its own, where the defaults are evaluated.
func (p *parser) parameters() (parameters []Keyword) {
	p.expect("(")
	p.scoped(func(*Body) {
		for !p.skip(")") {
			if len(parameters) > 0 {
				p.expect(",")
			}
			parameter := Keyword{Name: p.assignable()}
			if p.skip("=") {
				parameter.Value = p.expression()
			} else if len(parameters) > 0 && parameters[len(parameters)-1].Value != nil {
				p.fail("a parameter without a default follows one that has a default")
			}
			parameters = p.addKeyword(parameters, parameter)
		}
	})
	return parameters
}

func (p *parser) macro(name string, parameters []Keyword, end string) *Macro {
	return &Macro{Name: name, Parameters: parameters, Body: p.scoped(func(body *Body) {
		p.scope.captured = true
		for _, parameter := range parameters {
			if parameter.Name == "caller" {
				p.fail("a parameter named caller is not supported")
			}
			p.scope.declare(Target{Name: parameter.Name})
		}
		body.Statements = p.until(end)
	})}
}

func (p *parser) callTag() *Emit {
	var parameters []Keyword
	if p.peek().is("(") {
		parameters = p.parameters()
	}
	call, is := p.expression().(*Call)
	if !is {
		p.fail("the tag call needs the call of a macro")
	}
	call.Arguments.Keywords = p.addKeyword(call.Arguments.Keywords, Keyword{"caller", p.macro("caller", parameters, "endcall")})
	return &Emit{call}
}

func (p *parser) blockTag() *Block {
	node := &Block{Name: p.expectKind(kindName).text}
	node.Scoped = p.skip("scoped")
	node.Required = p.skip("required")
	if p.tree.Blocks[node.Name] != nil {
		p.fail("the block %s is defined twice", node.Name)
	}
	p.tree.Blocks[node.Name] = node
	if node.Scoped {
		p.scope.read("loop")
	}
	node.Body = p.scoped(func(body *Body) {
		p.scope.parent = nil // a block sees nothing of the tags around it
		body.Statements = p.until("endblock")
	})
	for _, statement := range node.Body.Statements {
		if text, is := statement.Node.(*Text); node.Required && (!is || strings.TrimSpace(text.Value.(string)) != "") {
			p.fail("a required block must be empty")
		}
	}
	p.skip(node.Name)
	return node
}

func (p *parser) includeTag() *Include {
	node := &Include{Name: p.expression(), WithContext: true}
	if p.skip("ignore") {
		p.expect("missing")
		node.IgnoreMissing = true
	}
	p.context(&node.WithContext)
	if !node.WithContext && p.scope.captured {
		p.fail("include without context is not supported in a macro, set, filter or recursive loop, where Jinja prints it out of order")
	}
	return node
}

func (p *parser) importTag() *Import {
	node := &Import{Name: p.expression()}
	p.expect("as")
	node.As = p.assignable()
	p.scope.assign(Target{Name: node.As})
	p.context(&node.WithContext)
	return node
}

func (p *parser) fromTag() *Import {
	node := &Import{Name: p.expression()}
	p.expect("import")
	for !p.context(&node.WithContext) {
		name := p.assignable()
		if strings.HasPrefix(name, "_") {
			p.fail("a name that starts with _ cannot be imported")
		}
		member := Member{name, name}
		if p.skip("as") {
			member.As = p.assignable()
		}
		p.scope.assign(Target{Name: member.As})
		node.Members = append(node.Members, member)
		if p.context(&node.WithContext) || !p.skip(",") {
			break
		}
	}
	return node
}

// context reads "with context" or "without context", if that is next.
func (p *parser) context(with *bool) bool {
	if !p.peek().is("with", "without") || !p.second().is("context") {
		return false
	}
	*with = p.next().text == "with"
	p.next()
	return true
}
