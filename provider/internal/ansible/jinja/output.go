package jinja

import "terraform.local/tfsystem/provider/internal/ansible/jinja/python"

// print adds a value to the output. It becomes text only at the end, so a list shows what is appended to it later.
func (r *renderer) print(value python.Value) {
	if value == nil {
		return
	}
	if imported, is := value.(*module); is {
		r.AllocateItems(2 * len(imported.output))
		r.output = append(r.output, imported.output...)
		return
	}
	r.AllocateItems(2)
	r.output = append(r.output, value)
}

// collect returns what work prints, piece by piece.
func (r *renderer) collect(work func()) []python.Value {
	outer := r.output
	defer func() { r.output = outer }()
	r.output = nil
	work()
	return r.output
}

// capture returns what work prints, as one value.
func (r *renderer) capture(work func()) python.Value { return r.concat(r.collect(work)) }

// concat is nil for no pieces, the piece itself for one, and else text.
func (r *renderer) concat(pieces []python.Value) python.Value {
	switch len(pieces) {
	case 0:
		return nil
	case 1:
		return pieces[0]
	}
	return r.Catch(func() python.Value {
		texts := make([]string, len(pieces))
		for i, piece := range pieces {
			switch piece := piece.(type) {
			case string:
				texts[i] = piece
			case python.Omit:
			default:
				texts[i] = r.Str(r.finalize(piece, false))
			}
		}
		return r.Concat(texts...)
	})
}

// finalize makes lists of tuples, drops omit, and raises what is undefined, at any depth.
// A template's whole result must be plain data, too.
func (r *renderer) finalize(value python.Value, whole bool) python.Value {
	r.Enter()
	defer r.Leave()
	switch value := python.Use(value).(type) {
	case *python.List, python.Tuple:
		return r.finalizeItems(value, whole)
	case *python.Dict:
		dict := r.NewDict(python.Plain)
		for key, item := range value.All() {
			if !isOmit(item) {
				dict.Set(r.finalize(key, whole), r.finalize(item, whole))
			}
		}
		return dict
	}
	if !whole || isScalar(value) {
		return value
	}
	switch value := value.(type) {
	case python.Markup:
		return string(value)
	case python.Group:
		return r.finalizeItems(value, whole)
	case python.Omit:
		r.Fail("the whole result is omit; use default('') for nothing")
	case python.Blank:
		r.Fail("the whole result is an if without else; add else ''")
	case python.Range:
		r.Fail("the result is a range; add the filter list")
	}
	r.Fail("the result has the type %s, which is not data", python.TypeName(value))
	return nil
}

func (r *renderer) finalizeItems(sequence python.Value, whole bool) *python.List {
	list := r.NewList()
	for item := range r.Each(sequence) {
		if !isOmit(item) {
			r.Append(list, r.finalize(item, whole))
		}
	}
	return list
}

func isOmit(value python.Value) bool {
	_, is := value.(python.Omit)
	return is
}
