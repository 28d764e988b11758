package kinds

import (
	"fmt"
	"strconv"
	"strings"
)

// PortRange is one port, or the first and the last of some with a dash or a colon between them.
type PortRange string

// Bounds are both 0 if it is not valid.
func (r PortRange) Bounds() (first, last int) {
	low, high, isRange := strings.Cut(strings.Replace(string(r), ":", "-", 1), "-")
	if !isRange {
		high = low
	}
	from, errFrom := strconv.ParseUint(low, 10, 16)
	to, errTo := strconv.ParseUint(high, 10, 16)
	if errFrom != nil || errTo != nil || from == 0 || from > to {
		return 0, 0
	}
	return int(from), int(to)
}

func (r PortRange) Check() error {
	if first, _ := r.Bounds(); first == 0 {
		return fmt.Errorf(`must be a port from 1 to 65535, or a range such as "8000-8100", not %q`, r)
	}
	return nil
}

func (r PortRange) Clean() string {
	switch first, last := r.Bounds(); first {
	case 0:
		return string(r)
	case last:
		return strconv.Itoa(first)
	default:
		return fmt.Sprintf("%d-%d", first, last)
	}
}
