package python

import "slices"

// Call has the arguments of a function, filter or test. The callee takes them in the order of its parameters,
// and any that it leaves are an error.
type Call struct {
	*Runtime
	// Name is the callee's, for errors.
	Name       string
	Positional []Value
	Keywords   []Keyword
}

// Keyword is a named argument.
type Keyword struct {
	Name  string
	Value Value
}

// Unsupported is a function that fails.
func Unsupported(what string) Function {
	return func(c *Call) Value {
		c.Fail("%s is not supported", what)
		return nil
	}
}

// Tolerance tells which undefined values a function can be given.
type Tolerance uint8

const (
	// UndefinedArguments reach the function. Without this, such an argument is the call's result.
	UndefinedArguments Tolerance = 1 << iota
	// UndefinedItems can be read. Without this, the call is Strict.
	UndefinedItems
)

// Invoke calls a function as Ansible does.
func (c *Call) Invoke(function Function, tolerance Tolerance) Value {
	takesUndefined := tolerance&UndefinedArguments != 0
	for i, argument := range c.Positional {
		if !takesUndefined && IsUndefined(argument) {
			return argument
		}
		c.Positional[i] = c.Lazy(argument, LazyVariable)
	}
	for i, keyword := range c.Keywords {
		if !takesUndefined && IsUndefined(keyword.Value) {
			return keyword.Value
		}
		c.Keywords[i].Value = c.Lazy(keyword.Value, LazyVariable)
	}
	result := c.Catch(func() Value {
		c.Strict = tolerance&UndefinedItems == 0
		return c.Lazy(function(c), LazyResult)
	})
	if len(c.Positional)+len(c.Keywords) > 0 {
		c.Insist(result) // the callee stopped early, so what it left may or may not be right
		c.Done()
	}
	return result
}

// Done fails if arguments are left.
func (c *Call) Done() {
	if len(c.Positional) > 0 {
		c.Fail("%s has too many arguments, or one that is not supported", c.Name)
	}
	if len(c.Keywords) > 0 {
		c.Fail("%s has no argument %s, or it is not supported", c.Name, c.Keywords[0].Name)
	}
}

// Take returns the next positional argument, or else the one with this name.
func (c *Call) Take(name string) (argument Value, given bool) {
	if len(c.Positional) > 0 {
		argument, c.Positional = c.Positional[0], c.Positional[1:]
		return argument, true
	}
	return c.TakeKeyword(name)
}

// TakeKeyword returns the argument with this name.
func (c *Call) TakeKeyword(name string) (argument Value, given bool) {
	at := slices.IndexFunc(c.Keywords, func(keyword Keyword) bool { return keyword.Name == name })
	if at < 0 {
		return nil, false
	}
	argument = c.Keywords[at].Value
	c.Keywords = slices.Delete(c.Keywords, at, at+1)
	return argument, true
}

// Required takes an argument that has no default.
func (c *Call) Required(name string) Value {
	argument, given := c.Take(name)
	if !given {
		c.Fail("%s needs more arguments", c.Name)
	}
	return argument
}

// Optional takes an argument that has a default.
func (c *Call) Optional(name string, fallback Value) Value {
	if argument, given := c.Take(name); given {
		return argument
	}
	return fallback
}

// Flag takes an argument that is true or false.
func (c *Call) Flag(name string, fallback bool) bool { return c.Truth(c.Optional(name, fallback)) }

// Keyword takes an argument that can only be given by name.
func (c *Call) Keyword(name string, fallback Value) Value {
	if argument, given := c.TakeKeyword(name); given {
		return argument
	}
	return fallback
}

// Next takes an argument that has no name.
func (c *Call) Next() Value { return c.Required("") }

// NextOr takes an argument that has a default and no name.
func (c *Call) NextOr(fallback Value) Value { return c.Optional("", fallback) }

// Rest takes the remaining positional arguments.
func (c *Call) Rest() []Value {
	rest := c.Positional
	c.Positional = nil
	return rest
}

// RestKeywords takes the remaining named arguments.
func (c *Call) RestKeywords() []Keyword {
	rest := c.Keywords
	c.Keywords = nil
	return rest
}

// KeywordDict takes the remaining named arguments as a dictionary.
func (c *Call) KeywordDict() *Dict {
	dict := c.NewDict(Plain)
	for _, keyword := range c.RestKeywords() {
		dict.Set(keyword.Name, keyword.Value)
	}
	return dict
}
