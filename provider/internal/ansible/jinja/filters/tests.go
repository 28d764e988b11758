package filters

import (
	"math"
	"slices"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

func testTable() map[string]filter {
	return table(map[string]filter{
		// Jinja's own.
		"boolean":          is(hasType[bool]),
		"callable":         is(isCallable),
		"defined":          is(func(input value) bool { return !python.IsMissing(input) }),
		"divisibleby":      func(c *call, input value) value { return leaves(c, input, c.Required("num"), 0) },
		"eq == equalto":    comparison("=="),
		"escaped":          is(hasType[python.Markup]),
		"even":             func(c *call, input value) value { return leaves(c, input, int64(2), 0) },
		"false":            is(func(input value) bool { return input == false }),
		"filter":           func(c *call, input value) value { return Check(c.Text(input), false) == nil },
		"float":            is(hasType[float64]),
		"ge >=":            comparison(">="),
		"gt > greaterthan": comparison(">"),
		"in":               func(c *call, input value) value { return c.Contains(c.Required("seq"), input) },
		"integer":          is(hasType[int64]),
		"iterable":         func(c *call, input value) value { return c.Iterator(input) != nil },
		"le <=":            comparison("<="),
		"lower":            func(c *call, input value) value { return python.IsLower(c.Str(input)) },
		"lt < lessthan":    comparison("<"),
		"mapping":          is(hasType[*python.Dict]),
		"ne !=":            comparison("!="),
		"none":             is(func(input value) bool { return input == nil }),
		"number":           is(isNumber),
		"odd":              func(c *call, input value) value { return leaves(c, input, int64(2), 1) },
		"sameas":           sameAs,
		"sequence":         func(c *call, input value) value { return c.Iterator(input) != nil },
		"string":           is(isString),
		"test":             func(c *call, input value) value { return Check(c.Text(input), true) == nil },
		"true":             is(func(input value) bool { return input == true }),
		"undefined":        is(python.IsMissing),
		"upper":            func(c *call, input value) value { return python.IsUpper(c.Str(input)) },

		// Ansible's.
		"abs is_abs":              func(c *call, input value) value { return strings.HasPrefix(c.Text(input), "/") },
		"all":                     func(c *call, input value) value { return !someAre(c, input, false) },
		"any":                     func(c *call, input value) value { return someAre(c, input, true) },
		"contains":                func(c *call, input value) value { return c.Contains(input, c.Required("value")) },
		"falsy":                   func(c *call, input value) value { return !truthy(c, input) },
		"match":                   matches("match"),
		"nan isnan":               is(isNaN),
		"regex":                   matches(""),
		"search":                  matches("search"),
		"subset issubset":         func(c *call, input value) value { return isSubset(c, input, c.Required("b")) },
		"superset issuperset":     func(c *call, input value) value { return isSubset(c, c.Required("b"), input) },
		"truthy":                  func(c *call, input value) value { return truthy(c, input) },
		"version version_compare": version,
	})
}

func is(holds func(value) bool) filter {
	return func(_ *call, input value) value { return holds(input) }
}

func hasType[T any](input value) bool {
	_, has := input.(T)
	return has
}

func isString(input value) bool { return hasType[string](input) || hasType[python.Markup](input) }

func isNumber(input value) bool {
	_, is := python.AsFloat(input)
	return is
}

func isNaN(input value) bool {
	number, _ := input.(float64)
	return math.IsNaN(number)
}

func isCallable(input value) bool {
	return hasType[python.Function](input) || hasType[python.Callable](input) || hasType[python.Blank](input)
}

func comparison(operator string) filter {
	return func(c *call, input value) value { return c.Compare(operator, input, c.Next()) }
}

func leaves(c *call, input, divisor value, remainder int64) bool {
	return c.Equal(c.Arithmetic("%", input, divisor), remainder)
}

// sameAs is Python's is, which for strings and numbers depends on where they are stored.
func sameAs(c *call, input value) value {
	other := c.Required("other")
	if other == nil || hasType[bool](other) || hasType[python.Omit](other) {
		return input == other
	}
	if c.Equal(input, other) && !hasType[bool](input) {
		c.Fail("sameas is supported for true, false and none; use ==")
	}
	return false
}

func someAre(c *call, input value, truth bool) bool {
	for each := range c.Each(input) {
		if c.Truth(each) == truth {
			return true
		}
	}
	return false
}

func truthy(c *call, input value) bool {
	if c.Flag("convert_bool", false) && slices.Contains(strings.Fields("n no off 0 false f"), strings.ToLower(strings.TrimSpace(c.Str(input)))) {
		return false
	}
	return c.Truth(input)
}

func isSubset(c *call, part, whole value) bool {
	return allAre(c.Items(setOf(c, c.Items(part))), setOf(c, c.Items(whole)).Has)
}
