package inverse

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
)

// unwrap takes away the parentheses, and the functions that change only a type.
func unwrap(expression hclsyntax.Expression) hclsyntax.Expression {
	switch e := expression.(type) {
	case *hclsyntax.ParenthesesExpr:
		return unwrap(e.Expression)
	case *hclsyntax.FunctionCallExpr:
		if slices.Contains([]string{"toset", "tolist", "tomap"}, e.Name) && len(e.Args) == 1 && !e.ExpandFinal {
			return unwrap(e.Args[0])
		}
	}
	return expression
}

// expression edits the smallest parts that differ.
func (w *walk) expression(written hclsyntax.Expression, p pair) {
	if !p.differs() {
		return
	}
	switch e := unwrap(written).(type) {
	case *hclsyntax.ObjectConsExpr:
		if p.areObjects() && !p.isSecret() {
			w.object(e, p)
			return
		}
	case *hclsyntax.TupleConsExpr:
		if p.areTuples() {
			w.list(e, p)
			return
		}
	case *hclsyntax.FunctionCallExpr:
		if (e.Name == "file" || e.Name == "filebase64") && len(e.Args) == 1 && p.found.Type() == cty.String {
			w.content(e, p)
			return
		}
	}
	if obstacle := w.obstacle(written); obstacle != "" {
		w.leave(p, written.Range(), obstacle)
	} else if d := w.note(p, written.Range()); d.LeftAlone == "" {
		at := spanOf(unwrap(written).Range())
		d.splices = []splice{w.file.splice(at.start, at.end, w.replacement(at, p))}
	}
}

// obstacle says why an expression is more than its value. It is empty for a literal.
func (w *walk) obstacle(written hclsyntax.Expression) string {
	written = unwrap(written)
	if _, isLiteral := module.Literal(written); isLiteral {
		return ""
	}
	switch e := written.(type) {
	case *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr:
		return "it is a template"
	case *hclsyntax.FunctionCallExpr:
		return "it is the result of " + e.Name + "()"
	}
	if references := written.Variables(); len(references) > 0 {
		at := spanOf(references[0].SourceRange())
		return "it refers to " + w.file.text[at.start:at.end]
	}
	return "it is computed"
}

func (w *walk) itemOf(c *container, at hcl.Range, value hclsyntax.Expression) item {
	return item{
		index: slices.Index(c.items, spanOf(at)), at: at, literals: literalsOf(value), obstacle: w.obstacle(value),
		descend: func(p pair) { w.expression(value, p) },
	}
}

func (w *walk) bracketed(at hcl.Range, kind containerKind) *container {
	return &container{file: w.file, inside: span{at.Start.Byte + 1, at.End.Byte - 1}, kind: kind}
}

func (w *walk) object(e *hclsyntax.ObjectConsExpr, p pair) {
	c, items, width := w.bracketed(e.SrcRange, objectKind), map[string]item{}, 0
	for _, entry := range e.Items {
		name, isLiteral := keyOf(entry)
		if !isLiteral {
			w.leave(p, e.SrcRange, "it has a key that is computed")
			return
		}
		at := hcl.RangeBetween(entry.KeyExpr.Range(), entry.ValueExpr.Range())
		c.items = append(c.items, spanOf(at))
		items[name], width = w.itemOf(c, at, entry.ValueExpr), entry.ValueExpr.Range().Start.Column-at.Start.Column-len(" = ")
	}
	for _, name := range p.names() {
		field := p.field(name)
		switch it, isWritten := items[name]; {
		case !field.differs():
		case !isWritten:
			w.insert(c, e.SrcRange, field, change{index: len(c.items), write: w.assignment(hcltext.Key(name), width, field.found)})
		case has(p.found, name):
			it.descend(field)
		default:
			w.remove(c, it, field)
		}
	}
	c.planSplices()
}

func (w *walk) list(e *hclsyntax.TupleConsExpr, p pair) {
	c, items := w.bracketed(e.SrcRange, listKind), []item(nil)
	for _, element := range e.Exprs {
		c.items = append(c.items, spanOf(element.Range()))
		items = append(items, w.itemOf(c, element.Range(), element))
	}
	w.sequence(c, e.SrcRange, items, 0, p, func(value cty.Value) change {
		return change{write: func(indent string) string { return w.source(value, indent, hcltext.Element) }}
	})
	c.planSplices()
}

// content edits the file that a function reads.
func (w *walk) content(call *hclsyntax.FunctionCallExpr, p pair) {
	read, obstacle := w.tree.contentFile(w.dir, call.Args[0])
	if obstacle != "" || p.isSecret() {
		w.leave(p, call.Range(), obstacle)
		return
	}
	text := p.found.AsString()
	if call.Name == "filebase64" {
		decoded, err := base64.StdEncoding.DecodeString(text)
		text = string(decoded)
		if err != nil || hcltext.HasLogin(text+read.text) {
			w.leave(p, call.Range(), "it is not base64, or holds a secret")
			return
		}
	}
	d := w.note(p, call.Range())
	d.splices = []splice{read.splice(0, len(read.text), text)}
	d.reader = place{w.file, call.Args[0].Range().Start.Byte}
}

// hide keeps the secrets of an expression out of the diff, where they might share a line with an edit.
func (w *walk) hide(written hclsyntax.Expression, p pair) {
	if !p.planned.ContainsMarked() {
		return
	}
	switch e := unwrap(written).(type) {
	case *hclsyntax.ObjectConsExpr:
		if !p.planned.IsMarked() && !slices.ContainsFunc(e.Items, func(entry hclsyntax.ObjectConsItem) bool { _, is := keyOf(entry); return !is }) {
			for _, entry := range e.Items {
				name, _ := keyOf(entry)
				w.hide(entry.ValueExpr, p.field(name))
			}
			return
		}
	case *hclsyntax.TupleConsExpr:
		if planned := elementsOf(p.planned); !p.planned.IsMarked() {
			for _, element := range e.Exprs { // Any of a set's elements may be this one.
				for _, value := range planned {
					if fits(literalsOf(element), value) {
						w.hide(element, p.element(0, value, unset))
					}
				}
			}
			return
		}
	}
	w.file.secrets[spanOf(written.Range())] = true
}

// replacement writes the found value in the manner of the literal that is there.
func (w *walk) replacement(at span, p pair) string {
	f := w.file
	old, indent := f.text[at.start:at.end], f.indentAt(at.start)
	if p.found.Type() == cty.String && strings.HasPrefix(old, "<<") {
		text := p.found.AsString()
		if heredoc, exact := heredocLike(old, f.isCRLF()).Write(text); exact && (!f.isCRLF() || isAllCRLF(text)) {
			return heredoc
		}
	}
	if !f.endsLine(at.end) || strings.Contains(old, `\n`) {
		indent = oneLine
	}
	return w.source(p.found, indent, hcltext.Value)
}

func heredocLike(source string, crlf bool) hcltext.Heredoc {
	lines := strings.Split(source, "\n")
	closing := lines[len(lines)-1]
	h := hcltext.Heredoc{Marker: strings.TrimSpace(closing), MarkerIndent: indentOf(closing), Verbatim: !strings.HasPrefix(source, "<<-"), CRLF: crlf}
	var indents []string
	for _, line := range lines[1 : len(lines)-1] {
		if strings.TrimSpace(line) != "" {
			indents = append(indents, indentOf(line))
		}
	}
	h.Indent = h.MarkerIndent + hcltext.Step
	if len(indents) > 0 {
		h.Indent = slices.MinFunc(indents, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	}
	return h
}
