package syntax

import (
	"fmt"
	"slices"

	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// maxDepth bounds the height of the tree, and with it the stack of whatever walks it.
const maxDepth = 500

// syntaxError unwinds the lexer and the parser, and does not leave the package.
type syntaxError struct {
	line    int
	message string
}

func fail(line int, format string, args ...any) {
	panic(syntaxError{line, fmt.Sprintf(format, args...)})
}

// Parse reads a template whose first line is at origin.
func Parse(origin vars.Origin, text string, options Options) (tree *Tree, err error) {
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case syntaxError:
			tree, err = nil, fmt.Errorf("%s: %s", vars.Origin{File: origin.File, Line: problem.line}, problem.message)
		default:
			panic(problem)
		}
	}()
	p := parser{tokens: lex(text, origin.Line, options), tree: &Tree{Blocks: map[string]*Block{}}}
	p.tree.Body = p.scoped(func(body *Body) { body.Statements = p.statements() })
	p.settleScopes()
	return p.tree, nil
}

type parser struct {
	tokens []token
	tree   *Tree
	depth  int
	scope  *scope
	scopes []*scope
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) second() token { return p.tokens[min(1, len(p.tokens)-1)] }

func (p *parser) next() token {
	first := p.tokens[0]
	if first.kind != kindEnd {
		p.tokens = p.tokens[1:]
	}
	return first
}

// is tells whether the token is one of these operators or keywords.
func (t token) is(words ...string) bool {
	return (t.kind == kindOperator || t.kind == kindName) && slices.Contains(words, t.text)
}

func (p *parser) skip(word string) bool {
	has := p.peek().is(word)
	if has {
		p.next()
	}
	return has
}

func (p *parser) expect(word string) {
	if !p.skip(word) {
		p.unexpected("`" + word + "`")
	}
}

func (p *parser) expectKind(kind kind) token {
	if p.peek().kind != kind {
		p.unexpected(string(kind))
	}
	return p.next()
}

func (p *parser) unexpected(wanted string) {
	found := string(p.peek().kind)
	if p.peek().kind == kindOperator {
		found = "`" + p.peek().text + "`"
	}
	p.fail("expected %s, found %s", wanted, found)
}

func (p *parser) fail(format string, args ...any) { fail(p.peek().line, format, args...) }

// deepen counts a level of the tree. The caller puts depth back.
func (p *parser) deepen() {
	if p.depth++; p.depth > maxDepth {
		p.fail("tags and expressions nest more than %d deep", maxDepth)
	}
}

func (p *parser) restoreDepth(depth int) { p.depth = depth }

// separated reads elements with commas between them, up to and including the closing bracket.
func (p *parser) separated(closing string, element func()) {
	for !p.skip(closing) {
		element()
		if !p.peek().is(closing) && !p.skip(",") {
			p.unexpected("`,` or `" + closing + "`")
		}
	}
}
