package filters

import (
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

func defaultValue(c *call, input value) value {
	fallback, argument := c.Optional("default_value", ""), c.Optional("boolean", false)
	evenIfFalse, is := argument.(bool)
	if !is {
		c.Fail("the second argument of default must be true or false")
	}
	if python.IsUndefined(input) || evenIfFalse && !c.Truth(input) {
		return fallback
	}
	return input
}

func mandatory(c *call, input value) value {
	c.Optional("msg", nil) // it can hold values, which errors must not show
	if undefined, is := input.(*python.Undefined); is {
		c.Fail("%s is mandatory, and undefined", undefined.What())
	}
	return input
}

func ternary(c *call, input value) value {
	ifTrue, ifFalse, ifNone := c.Required("true_val"), c.Required("false_val"), c.Optional("none_val", nil)
	switch {
	case input == nil && ifNone != nil:
		return ifNone
	case c.Truth(input):
		return ifTrue
	}
	return ifFalse
}

func toBool(c *call, input value) value {
	text, is := python.AsText(input)
	if !is {
		number, _ := python.AsFloat(input)
		return number == 1
	}
	c.Scan(text)
	switch strings.ToLower(text) {
	case "yes", "on", "true", "1":
		return true
	}
	return false
}

func typeDebug(c *call, input value) value {
	dict, isDict := input.(*python.Dict)
	if _, isFunction := input.(python.Function); isFunction || isDict && dict.IsOnDemand() {
		c.Fail("type_debug is not supported for functions and hostvars")
	}
	return python.TypeName(input)
}
