package python

// Laziness tells how a List or Dict came to be. Templates can observe it: Ansible passes a lazy one by reference, and copies
// a plain one whenever it goes into or comes out of a call. So a macro can append to a variable's list, but not to a literal's.
type Laziness uint8

// The kinds of containers.
const (
	Plain        Laziness = iota // a literal
	LazyVariable                 // a variable or an argument
	LazyResult                   // what a filter or call returned
)

// Lazy returns a lazy copy of a plain container, and any other value as it is. The items are copied when they are read.
func (r *Runtime) Lazy(value Value, laziness Laziness) Value {
	switch value := value.(type) {
	case *List:
		if value.laziness == Plain {
			list := r.NewList(value.items...)
			list.laziness = laziness
			for i, item := range list.items {
				list.items[i] = r.deferLazy(item, laziness)
			}
			return list
		}
	case *Dict:
		if value.laziness == Plain {
			dict := value.Copy()
			dict.laziness = laziness
			for i, item := range dict.values {
				dict.values[i] = r.deferLazy(item, laziness)
			}
			return dict
		}
	case Tuple:
		r.Enter()
		r.AllocateItems(len(value))
		tuple := make(Tuple, len(value))
		for i, item := range value {
			tuple[i] = r.Lazy(item, laziness)
		}
		r.Leave()
		return tuple
	}
	return value
}

func (r *Runtime) deferLazy(item Value, laziness Laziness) Value {
	switch item.(type) {
	case *List, *Dict, Tuple:
		r.AllocateItems(3)
		return Deferred(func() Value { return r.Lazy(item, laziness) })
	}
	return item
}

// force reads an item, and keeps what a Deferred gives.
func force(item *Value) Value {
	if deferred, is := (*item).(Deferred); is {
		*item = deferred()
	}
	return *item
}

// Read raises an undefined item or attribute where the rendering is Strict.
func (r *Runtime) Read(item Value) Value {
	if r.Strict {
		return Use(item)
	}
	return item
}

// touch is Read for the item of a container. A plain one takes no notice.
func (r *Runtime) touch(laziness Laziness, item *Value) Value {
	if laziness == Plain {
		return force(item)
	}
	return r.Read(force(item))
}

// touchAll reads each item, as a lazy container does before it is compared with anything.
func (r *Runtime) touchAll(container Value) {
	var items []Value
	laziness := Plain
	switch container := container.(type) {
	case *List:
		items, laziness = container.items, container.laziness
	case *Dict:
		items, laziness = container.values, container.laziness // none, while it is read on demand
	}
	r.Step(len(items) / itemsPerStep)
	for i := range items {
		if _, isText := items[i].(string); !isText {
			r.touch(laziness, &items[i])
		}
	}
}
