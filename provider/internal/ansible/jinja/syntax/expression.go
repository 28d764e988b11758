package syntax

import (
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

var namedConstants = map[string]vars.Value{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}

// arithmetic has the operators from the loosest to the tightest. Unlike Python's, ** groups to the left.
var arithmetic = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

// tuple reads an element, or several with commas.
func (p *parser) tuple(element func() Expression) Expression {
	first := element()
	if !p.peek().is(",") {
		return first
	}
	items := []Expression{first}
	for p.skip(",") && p.peek().kind != kindVariableEnd && p.peek().kind != kindBlockEnd && !p.peek().is(")") {
		items = append(items, element())
	}
	return &Tuple{items}
}

func (p *parser) expression() Expression {
	defer p.restoreDepth(p.depth)
	p.deepen()
	needs := len(p.tree.Needs)
	value := p.or()
	for p.skip("if") {
		p.deepen()
		conditional := &Conditional{Then: value, Condition: p.or()}
		if p.skip("else") {
			conditional.Else = p.expression()
		}
		value, p.tree.Needs = conditional, p.tree.Needs[:needs]
	}
	return value
}

func (p *parser) chain(operand func() Expression, operators ...string) Expression {
	defer p.restoreDepth(p.depth)
	left := operand()
	for p.peek().is(operators...) {
		p.deepen()
		operator := p.next().text
		left = &Binary{operator, left, operand()}
	}
	return left
}

func (p *parser) or() Expression { return p.chain(p.and, "or") }

func (p *parser) and() Expression { return p.chain(p.not, "and") }

func (p *parser) not() Expression {
	if !p.skip("not") {
		return p.comparison()
	}
	defer p.restoreDepth(p.depth)
	p.deepen()
	return &Unary{"not", p.not()}
}

func (p *parser) comparison() Expression {
	node := Comparison{Operands: []Expression{p.arithmetic(0)}}
	for {
		switch {
		case p.peek().is("==", "!=", "<", "<=", ">", ">=", "in"):
			node.Operators = append(node.Operators, p.next().text)
		case p.peek().is("not") && p.second().is("in"):
			p.next()
			p.next()
			node.Operators = append(node.Operators, "not in")
		case len(node.Operators) == 0:
			return node.Operands[0]
		default:
			return &node
		}
		node.Operands = append(node.Operands, p.arithmetic(0))
	}
}

func (p *parser) arithmetic(level int) Expression {
	if level == len(arithmetic) {
		return p.filtered()
	}
	return p.chain(func() Expression { return p.arithmetic(level + 1) }, arithmetic[level]...)
}

func (p *parser) filtered() Expression {
	defer p.restoreDepth(p.depth)
	value := p.signed()
	for {
		switch {
		case p.skip("|"):
			value = p.filter(value)
		case p.skip("is"):
			value = p.test(value)
		case p.peek().is("("):
			p.deepen()
			value = &Call{value, p.arguments()}
		default:
			return value
		}
	}
}

func (p *parser) signed() Expression {
	if !p.peek().is("-", "+") {
		return p.postfix(p.primary())
	}
	p.deepen()
	operator := p.next().text
	return &Unary{operator, p.signed()}
}

func (p *parser) primary() Expression {
	first := p.peek()
	switch {
	case first.kind == kindName:
		p.next()
		if value, is := namedConstants[first.text]; is {
			return &Constant{value}
		}
		p.scope.read(first.text)
		return &Name{first.text, first.line}
	case first.kind == kindNumber:
		return &Constant{p.next().number}
	case first.kind == kindString:
		var text strings.Builder
		for p.peek().kind == kindString {
			text.WriteString(p.next().text)
		}
		return &Constant{text.String()}
	case p.skip("("):
		if p.skip(")") {
			return &Tuple{}
		}
		value := p.tuple(p.expression)
		p.expect(")")
		return value
	case p.skip("["):
		list := &List{}
		p.separated("]", func() { list.Items = append(list.Items, p.expression()) })
		return list
	case p.skip("{"):
		dict := &Dict{}
		p.separated("}", func() {
			dict.Keys = append(dict.Keys, p.expression())
			p.expect(":")
			dict.Values = append(dict.Values, p.expression())
		})
		return dict
	}
	p.unexpected("an expression")
	return nil
}

func (p *parser) postfix(value Expression) Expression {
	for p.peek().is(".", "[", "(") {
		p.deepen()
		switch {
		case p.peek().is("("):
			value = &Call{value, p.arguments()}
		case p.next().text == "[":
			value = p.subscript(value)
			p.expect("]")
		case p.peek().kind == kindNumber:
			value = &Item{value, &Constant{p.next().number}}
		default:
			value = &Attribute{value, p.expectKind(kindName).text}
		}
	}
	return value
}

func (p *parser) subscript(of Expression) Expression {
	bound := func() Expression {
		if p.peek().is(":", "]") {
			return &Constant{}
		}
		return p.expression()
	}
	if p.peek().is("]") {
		p.unexpected("an expression")
	}
	start := bound()
	if !p.skip(":") {
		return &Item{of, start}
	}
	slice := &Slice{Of: of, Start: start, Stop: bound(), Step: &Constant{}}
	if p.skip(":") {
		slice.Step = bound()
	}
	return slice
}

func (p *parser) apply(input Expression, isTest bool) *Apply {
	p.deepen()
	name := p.expectKind(kindName)
	node := &Apply{Input: input, Name: name.text, IsTest: isTest, Line: name.line}
	for p.skip(".") {
		p.deepen()
		node.Name += "." + p.expectKind(kindName).text
	}
	if p.scope.conditions == 0 {
		p.tree.Needs = append(p.tree.Needs, node)
	}
	return node
}

func (p *parser) filter(input Expression) Expression {
	node := p.apply(input, false)
	if p.peek().is("(") {
		node.Arguments = p.arguments()
	}
	return node
}

func (p *parser) test(input Expression) Expression {
	negated := p.skip("not")
	node := p.apply(input, true)
	switch next := p.peek(); {
	case next.is("("):
		node.Arguments = p.arguments()
	case next.is("is"):
		p.fail("tests cannot be chained")
	case next.is("else", "or", "and"):
	case next.kind == kindName || next.kind == kindString || next.kind == kindNumber || next.is("[", "{"):
		node.Arguments.Positional = []Expression{p.postfix(p.primary())}
	}
	if negated {
		return &Unary{"not", node}
	}
	return node
}

func (p *parser) arguments() (arguments Arguments) {
	p.expect("(")
	p.separated(")", func() {
		switch {
		case arguments.DoubleStar != nil:
			p.fail("an argument follows **")
		case p.skip("**"):
			arguments.DoubleStar = p.expression()
		case arguments.Star == nil && p.skip("*"):
			arguments.Star = p.expression()
		case p.peek().kind == kindName && p.second().is("="):
			name := p.next().text
			p.next()
			arguments.Keywords = p.addKeyword(arguments.Keywords, Keyword{name, p.expression()})
		case arguments.Star != nil || len(arguments.Keywords) > 0:
			p.fail("a positional argument follows a named one")
		default:
			arguments.Positional = append(arguments.Positional, p.expression())
		}
	})
	return arguments
}

func (p *parser) addKeyword(keywords []Keyword, keyword Keyword) []Keyword {
	if len(keywords) == maxDepth {
		p.fail("there are more than %d named arguments", maxDepth)
	}
	if slices.ContainsFunc(keywords, func(other Keyword) bool { return other.Name == keyword.Name }) {
		p.fail("%s is named twice", keyword.Name)
	}
	return append(keywords, keyword)
}
