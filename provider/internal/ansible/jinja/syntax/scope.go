package syntax

import "slices"

// scope gathers what Jinja decides about a Body's names before it runs.
type scope struct {
	body      *Body
	parent    *scope
	mentioned map[string]bool
	// conditions counts the open if tags.
	conditions int
	inLoop     bool
	// captured holds where the output becomes a value, as in a macro.
	captured bool
}

// scoped reads a Body.
func (p *parser) scoped(read func(*Body)) *Body {
	outer := p.scope
	inner := &scope{body: &Body{}, parent: outer, mentioned: map[string]bool{}}
	if outer != nil {
		inner.inLoop, inner.captured = outer.inLoop, outer.captured
	}
	p.scope, p.scopes = inner, append(p.scopes, inner)
	read(inner.body)
	p.scope = outer
	return inner.body
}

func (s *scope) read(name string) {
	s.mentioned[name] = true
	for ; s != nil; s = s.parent {
		switch name {
		case "loop":
			s.body.UsesLoop = true
		case "caller":
			s.body.UsesCaller = true
		case "varargs":
			s.body.UsesVarargs = true
		case "kwargs":
			s.body.UsesKwargs = true
		default:
			return
		}
	}
}

func (s *scope) assign(target Target) {
	for _, part := range target.Parts {
		s.assign(part)
	}
	if target.Name != "" && target.Attribute == "" && !s.mentioned[target.Name] && s.conditions == 0 {
		s.body.Unset = append(s.body.Unset, target.Name)
	}
	s.mentioned[target.Name] = true
}

// declare notes names that have a value when the body starts.
func (s *scope) declare(target Target) {
	for _, part := range target.Parts {
		s.declare(part)
	}
	s.mentioned[target.Name] = true
}

// settleScopes lets a body start with the value of any name that an enclosing one mentions, even further down.
func (p *parser) settleScopes() {
	for _, s := range p.scopes {
		for outer := s.parent; outer != nil; outer = outer.parent {
			s.body.Unset = slices.DeleteFunc(s.body.Unset, func(name string) bool { return outer.mentioned[name] })
		}
	}
}
