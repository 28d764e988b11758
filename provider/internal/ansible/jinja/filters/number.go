package filters

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

func abs(c *call, input value) value {
	if number, is := input.(float64); is {
		return math.Abs(number)
	}
	if c.Int(input) < 0 {
		return c.Negate(input)
	}
	return int64(c.Int(input))
}

func toInt(c *call, input value) value {
	fallback, base := c.Optional("default", int64(0)), c.Int(c.Optional("base", int64(10)))
	if number, is := python.AsInt(input); is {
		return number
	}
	text, isText := python.AsText(input)
	if number, ok := c.ParseInt(text, base); ok {
		return number
	}
	number, ok := c.ToFloat(input)
	if !ok || math.IsNaN(number) || isText && math.IsInf(number, 0) {
		return fallback
	}
	return c.Truncate(number)
}

func toFloat(c *call, input value) value {
	fallback := c.Optional("default", 0.0)
	if number, ok := c.ToFloat(input); ok {
		return number
	}
	return fallback
}

func round(c *call, input value) value {
	digits, method := c.Int(c.Optional("precision", int64(0))), c.Text(c.Optional("method", "common"))
	if digits < -18 || digits > 18 {
		c.Fail("round supports a precision from -18 to 18")
	}
	if method == "common" {
		return roundToEven(c, input, digits)
	}
	if method != "ceil" && method != "floor" {
		c.Fail("the method of round must be common, ceil or floor")
	}
	c.Float(input) // a string would be repeated
	scale := c.Arithmetic("**", int64(10), int64(digits))
	scaled := c.Arithmetic("*", input, scale)
	if number, is := scaled.(float64); is && method == "ceil" {
		scaled = c.Truncate(math.Ceil(number))
	} else if is {
		scaled = c.Truncate(math.Floor(number))
	}
	return c.Arithmetic("/", scaled, scale)
}

func roundToEven(c *call, input value, digits int) value {
	integer, isInteger := python.AsInt(input)
	if digits >= 0 && isInteger {
		return integer
	}
	if digits >= 0 {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(c.Float(input), 'f', digits, 64), 64)
		return rounded
	}
	unit := c.Arithmetic("**", int64(10), int64(-digits))
	units, twiceTheRest := c.Arithmetic("//", input, unit), c.Arithmetic("*", c.Arithmetic("%", input, unit), int64(2))
	if c.Compare(">", twiceTheRest, unit) || c.Equal(twiceTheRest, unit) && c.Truth(c.Arithmetic("%", units, int64(2))) {
		units = c.Arithmetic("+", units, int64(1))
	}
	rounded := c.Arithmetic("*", units, unit)
	if number, is := rounded.(float64); is {
		return math.Copysign(number, c.Float(input))
	}
	return rounded
}

func root(c *call, input value) value {
	if c.Float(c.Optional("base", int64(2))) != 2 || c.Float(input) < 0 {
		c.Fail("root supports only the square root, of a number that is not negative")
	}
	return math.Sqrt(c.Float(input))
}

// sum keeps what adding floats rounds off, as Python does.
func sum(c *call, input value) value {
	pick := picker(c, c.Optional("attribute", nil), nil)
	total, lost := c.Optional("start", int64(0)), 0.0
	if _, is := python.AsText(total); is {
		c.Fail("sum does not add strings; use join")
	}
	for _, item := range c.Items(input) {
		item = python.Use(pick(item))
		before, wasFloat := total.(float64)
		total = c.Arithmetic("+", total, item)
		if !wasFloat {
			continue
		}
		larger, smaller := before, c.Float(item)
		if math.Abs(larger) < math.Abs(smaller) {
			larger, smaller = smaller, larger
		}
		lost += larger - c.Float(total) + smaller
	}
	if lost != 0 && !math.IsNaN(lost) && !math.IsInf(lost, 0) {
		return c.Float(total) + lost
	}
	return total
}

const sizeLetters = "BKMGTPEZY"

func filesizeformat(c *call, input value) value {
	size, ok := c.ToFloat(input)
	if !ok {
		c.Expected("a number", input)
	}
	base, letters, suffix := 1000.0, "BkMGTPEZY", "B"
	if c.Flag("binary", false) {
		base, letters, suffix = 1024, sizeLetters, "iB"
	}
	if size == 1 {
		return "1 Byte"
	}
	if size < base {
		return c.Percent("%d Bytes", size)
	}
	power := 1
	for power < len(letters)-1 && size >= c.Power(base, float64(power+1)) {
		power++
	}
	return c.Percent("%.1f %s", python.Tuple{base * size / c.Power(base, float64(power+1)), letters[power:power+1] + suffix})
}

func humanReadable(c *call, input value) value {
	size, base := c.Float(input), "Bytes"
	if c.Flag("isbits", false) {
		base = "bits"
	}
	power := 0
	if wanted := c.Optional("unit", nil); wanted != nil {
		power = max(0, strings.Index(" B K M G T P E Z Y ", " "+strings.ToUpper(c.Text(wanted))+" ")/2)
	} else {
		for power < len(sizeLetters)-1 && size >= math.Ldexp(1, 10*(power+1)) {
			power++
		}
	}
	if power > 0 {
		base = sizeLetters[power:power+1] + base[:1]
	}
	return c.Percent("%.2f %s", python.Tuple{math.Ldexp(size, -10*power), base})
}

var humanSize = regexp.MustCompile(`^(\d*\.?\d+)\s*([A-Za-z]*)\s*$`)

func humanToBytes(c *call, input value) value {
	parts := humanSize.FindStringSubmatch(c.Str(input))
	fallback, suffix := c.Optional("default_unit", nil), "B"
	if c.Flag("isbits", false) {
		suffix = "b"
	}
	if parts == nil {
		c.Fail("human_to_bytes needs a size such as 10 MB")
	}
	unit := parts[2]
	if unit == "" && fallback == nil {
		unit = "B"
	} else if unit == "" {
		unit = c.Text(fallback)
	}
	power := strings.IndexAny(sizeLetters, strings.ToUpper(unit[:min(1, len(unit))]))
	if power < 0 || len(unit) > 1 && (power == 0 || unit != sizeLetters[power:power+1]+suffix) {
		c.Fail("human_to_bytes takes units such as M and M%s", suffix)
	}
	number, _ := strconv.ParseFloat(parts[1], 64)
	return c.Truncate(math.RoundToEven(math.Ldexp(number, 10*power)))
}
