// Package syntax parses Jinja. No error quotes the text, which may be secret.
package syntax

import "terraform.local/tfsystem/provider/internal/ansible/vars"

// Tree is a parsed template. It is never changed, so renderings can share it.
type Tree struct {
	Body   *Body
	Blocks map[string]*Block
	// Needs lists the filters and tests that must exist even if they never run: all but those under a condition.
	Needs []*Apply
}

// Body is a run of statements with variables of its own.
type Body struct {
	Statements []Statement
	// Unset names hide variables from the start, because the body assigns them before it reads them.
	Unset []string
	// Which of the names that loops and macros provide are read, here or further in.
	UsesLoop, UsesCaller, UsesVarargs, UsesKwargs bool
}

// Statement is text, or a tag with what it encloses.
type Statement struct {
	Line int
	Node Node
}

// Node is a pointer to one of the statement types below.
type Node any

type (
	// Text is copied to the output.
	Text struct{ Value vars.Value }
	// Print is {{ Value }}.
	Print struct{ Value Expression }
	// Emit prints what {% filter %} or {% call %} makes.
	Emit struct{ Value Expression }
	// If is {% if %}. An elif is an If alone in Else.
	If struct {
		Condition  Expression
		Then, Else []Statement
	}
	// For is {% for Target in Items if Condition %}.
	For struct {
		Target           Target
		Items, Condition Expression
		Recursive        bool
		Body, Else       *Body
	}
	// Set is {% set %}, in either form.
	Set struct {
		Target Target
		Value  Expression
	}
	// With is {% with %}.
	With struct {
		Assignments []Set
		Body        *Body
	}
	// Include is {% include %}.
	Include struct {
		Name                       Expression
		IgnoreMissing, WithContext bool
	}
	// Import is {% import Name as As %}, or {% from Name import Members %}.
	Import struct {
		Name        Expression
		As          string
		Members     []Member
		WithContext bool
	}
	// Extends is {% extends %}.
	Extends struct{ Name Expression }
	// Block is {% block %}.
	Block struct {
		Name             string
		Scoped, Required bool
		Body             *Body
	}
)

// Member is a name that is imported.
type Member struct{ Name, As string }

// Target is what a value is assigned to: Name, Name.Attribute, or the Parts that it is unpacked into.
type Target struct {
	Name, Attribute string
	Parts           []Target
}

// Expression is a pointer to one of the expression types below.
type Expression any

type (
	// Constant is a literal scalar.
	Constant struct{ Value vars.Value }
	// Name reads a variable.
	Name struct {
		Name string
		Line int
	}
	// List is [a, b].
	List struct{ Items []Expression }
	// Tuple is (a, b).
	Tuple struct{ Items []Expression }
	// Dict is {key: value}.
	Dict struct{ Keys, Values []Expression }
	// Attribute is Of.Name.
	Attribute struct {
		Of   Expression
		Name string
	}
	// Item is Of[Key].
	Item struct{ Of, Key Expression }
	// Slice is Of[Start:Stop:Step].
	Slice struct{ Of, Start, Stop, Step Expression }
	// Unary is not, - or +.
	Unary struct {
		Operator string
		Operand  Expression
	}
	// Binary is arithmetic, ~, and, or or.
	Binary struct {
		Operator    string
		Left, Right Expression
	}
	// Comparison is a chain such as a < b <= c. It has one operand more than operators.
	Comparison struct {
		Operators []string
		Operands  []Expression
	}
	// Conditional is Then if Condition else Else. Else may be nil.
	Conditional struct{ Condition, Then, Else Expression }
	// Call is Function(Arguments).
	Call struct {
		Function  Expression
		Arguments Arguments
	}
	// Apply is Input | Name(Arguments), or Input is Name(Arguments).
	Apply struct {
		Input     Expression
		Name      string
		IsTest    bool
		Arguments Arguments
		Line      int
	}
	// Capture is the output of what {% set %} or {% filter %} encloses. Result reads it under the name Captured.
	Capture struct {
		Body   *Body
		Result Expression
	}
	// Macro is the function that {% macro %} or {% call %} defines.
	Macro struct {
		Name       string
		Parameters []Keyword // with their defaults, if any
		Body       *Body
	}
)

// Captured is a name that no template can write.
const Captured = "the enclosed text"

// Arguments are those of a call, filter or test.
type Arguments struct {
	Positional       []Expression
	Keywords         []Keyword
	Star, DoubleStar Expression
}

// Keyword is name=value.
type Keyword struct {
	Name  string
	Value Expression
}
