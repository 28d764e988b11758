package python

import (
	"math"
	"math/big"
	"slices"
)

// Arithmetic applies one of + - * / // % and **.
func (r *Runtime) Arithmetic(operator string, a, b Value) Value {
	if format, is := a.(string); is && operator == "%" {
		return r.Percent(format, b)
	}
	x, xIsInt := AsInt(Use(a))
	y, yIsInt := AsInt(Use(b))
	if xIsInt && yIsInt && (operator != "**" || y >= 0) {
		if operator == "/" {
			r.checkDivisor(float64(y))
			quotient, _ := big.NewRat(x, y).Float64()
			return math.Copysign(quotient, float64(x)/float64(y))
		}
		return r.integer(operator, x, y)
	}
	p, pIsNumber := AsFloat(a)
	q, qIsNumber := AsFloat(b)
	var result Value
	switch {
	case pIsNumber && qIsNumber:
		result = r.float(operator, p, q)
	case operator == "+":
		result = r.add(a, b)
	case operator == "*" && xIsInt:
		result = r.repeat(b, int(x))
	case operator == "*" && yIsInt:
		result = r.repeat(a, int(y))
	}
	if result == nil {
		r.Fail("%s does not apply to %s and %s", operator, TypeName(a), TypeName(b))
	}
	return result
}

func (r *Runtime) checkDivisor(divisor float64) {
	if divisor == 0 {
		r.Fail("division by zero")
	}
}

// TooLarge fails where Python would go on with a longer integer.
func (r *Runtime) TooLarge() { r.Fail("an integer does not fit in 64 bits") }

func (r *Runtime) integer(operator string, a, b int64) int64 {
	x, y := big.NewInt(a), big.NewInt(b)
	switch operator {
	case "+":
		x.Add(x, y)
	case "-":
		x.Sub(x, y)
	case "*":
		x.Mul(x, y)
	case "**":
		if b > 64 && (a > 1 || a < -1) {
			r.TooLarge()
		}
		x.Exp(x, y, nil)
	default:
		r.checkDivisor(float64(b))
		remainder := a % b
		x.Quo(x, y)
		if remainder != 0 && (remainder < 0) != (b < 0) {
			remainder += b
			x.Sub(x, big.NewInt(1))
		}
		if operator == "%" {
			return remainder
		}
	}
	if !x.IsInt64() {
		r.TooLarge()
	}
	return x.Int64()
}

func (r *Runtime) float(operator string, a, b float64) float64 {
	switch operator {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "**":
		return r.Power(a, b)
	}
	r.checkDivisor(b)
	if operator == "/" {
		return a / b
	}
	remainder := math.Mod(a, b)
	quotient := (a - remainder) / b
	if remainder != 0 && (remainder < 0) != (b < 0) {
		remainder += b
		quotient--
	}
	if operator == "%" {
		return math.Copysign(remainder, b)
	}
	return math.Copysign(math.Round(quotient), a/b)
}

// Power is a ** b where the last digit is certain. Go's math.Pow rounds less well than the C library's.
func (r *Runtime) Power(a, b float64) float64 {
	if b == 0.5 && a > 0 {
		return math.Sqrt(a)
	}
	if b != math.Trunc(b) || math.Abs(b) > 1024 || math.IsNaN(a) || math.IsInf(a, 0) {
		r.Fail("powers are supported for whole exponents up to 1024, and for 0.5")
	}
	const precision = 256
	r.Step(int(math.Abs(b)))
	product, factor := big.NewFloat(1).SetPrec(precision), big.NewFloat(a)
	for range int(math.Abs(b)) {
		product.Mul(product, factor)
	}
	if b < 0 {
		r.checkDivisor(a)
		product.Quo(big.NewFloat(1), product)
	}
	result, _ := product.Float64()
	if math.IsInf(result, 0) {
		r.Fail("the power is too large")
	}
	return result
}

func (r *Runtime) add(a, b Value) Value {
	x, xIsText := a.(string)
	y, yIsText := b.(string)
	if xIsText && yIsText {
		return r.Concat(x, y)
	}
	_, xIsText = AsText(a)
	_, yIsText = AsText(b)
	if xIsText && yIsText {
		return Markup(r.Concat(string(r.Escape(a)), string(r.Escape(b))))
	}
	first, firstIsList := a.(*List)
	second, secondIsList := b.(*List)
	if firstIsList && secondIsList {
		return r.addLists(first, second)
	}
	p, pIsTuple := AsTuple(a)
	q, qIsTuple := AsTuple(b)
	if pIsTuple && qIsTuple {
		r.AllocateItems(len(p) + len(q))
		return slices.Concat(p, q)
	}
	return nil
}

func (r *Runtime) addLists(a, b *List) *List {
	r.AllocateItems(2 + len(a.items) + len(b.items))
	sum := &List{slices.Concat(a.items, b.items), max(a.laziness, b.laziness)}
	if a.laziness != b.laziness && a.laziness != Plain && b.laziness != Plain {
		sum.laziness = Plain
		for i := range sum.items {
			force(&sum.items[i])
		}
	}
	return sum
}

func (r *Runtime) repeat(sequence Value, count int) Value {
	count = max(count, 0)
	switch sequence := sequence.(type) {
	case string:
		return r.Repeat(sequence, count)
	case *List:
		r.Allocate(count, valueSize*len(sequence.items))
		return &List{slices.Repeat(sequence.items, count), sequence.laziness}
	case Tuple:
		r.Allocate(count, valueSize*len(sequence))
		return slices.Repeat(sequence, count)
	}
	return nil
}

// Negate is -number.
func (r *Runtime) Negate(number Value) Value {
	if integer, is := AsInt(number); is {
		return r.integer("-", 0, integer)
	}
	return -r.Float(number)
}

// Truncate is int(number).
func (r *Runtime) Truncate(number float64) int64 {
	if !(math.Abs(number) < 1<<63) {
		r.TooLarge()
	}
	return int64(number)
}
