package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

	maxPatternBytes = 1024
)

var (
	// [address]:port and address:port, where the address has colons only within ranges.
	portForms = []*regexp.Regexp{regexp.MustCompile(`^\[(.+)\]:(\d+)$`), regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])*):(\d+)$`)}

	nameRange = regexp.MustCompile(`(?i)\[([a-z]:[a-z]|\d+:\d+)(:\d+)?\]`)
	ipv6Range = regexp.MustCompile(`\[[[:xdigit:]]+:[[:xdigit:]]+(:\d+)?\]`)
	hostLabel = regexp.MustCompile(`^([\pL\pN_][\pL\pN_-]*)?[\pL\pN]$`)
)

// expand lists the hosts of a pattern. The port is 0 if it has none.
func expand(pattern string) (names []string, port int64, err error) {
	if len(pattern) > maxPatternBytes {
		return nil, 0, fmt.Errorf("a host's name may have at most %d bytes", maxPatternBytes)
	}
	if err := checkName("host", pattern); err != nil {
		return nil, 0, err
	}
	pattern, portText := cutPort(pattern)
	number, err := strconv.ParseUint(cmp.Or(portText, "0"), 10, 16)
	if err != nil {
		return nil, 0, errors.New("the port is above 65535")
	}
	names, err = expandRanges(pattern)
	return names, int64(number), err
}

// cutPort leaves the pattern whole unless what comes before the port is an address.
func cutPort(pattern string) (address, port string) {
	address = pattern
	for _, form := range portForms {
		if !strings.Contains(address, ":") {
			break
		}
		if parts := form.FindStringSubmatch(address); parts != nil {
			address, port = parts[1], parts[2]
		}
	}
	if port == "" || !isAddress(address) {
		return pattern, ""
	}
	return address, port
}

func isAddress(pattern string) bool {
	if ip, err := netip.ParseAddr(ipv6Range.ReplaceAllString(pattern, "0")); err == nil {
		return ip.Zone() == ""
	}
	for label := range strings.SplitSeq(nameRange.ReplaceAllString(pattern, "0"), ".") {
		if !hostLabel.MatchString(label) {
			return false
		}
	}
	return true
}

// expandRanges varies the last range fastest.
func expandRanges(pattern string) ([]string, error) {
	head, rest, hasRange := strings.Cut(pattern, "[")
	if !hasRange {
		return []string{pattern}, nil
	}
	bounds, tail, closed := strings.Cut(rest, "]")
	if !closed || strings.Contains(head, "]") {
		return nil, errors.New("the brackets in the host's name do not match; a range is written as in web[01:20]")
	}
	items, err := rangeItems(bounds)
	if err != nil {
		return nil, err
	}
	tails, err := expandRanges(tail)
	if err != nil {
		return nil, err
	}
	if len(items) > maxHosts/len(tails) {
		return nil, errTooManyHosts
	}
	names := make([]string, 0, len(items)*len(tails))
	for _, item := range items {
		for _, tail := range tails {
			names = append(names, head+item+tail)
		}
	}
	return names, nil
}

// rangeItems takes BEGIN:END or BEGIN:END:STEP. It gives at least one item.
func rangeItems(bounds string) (items []string, err error) {
	errForm := errors.New("a range is [BEGIN:END] or [BEGIN:END:STEP], of numbers or of letters, and counts up")
	parts := strings.Split(bounds, ":")
	if len(parts) == 2 {
		parts = append(parts, "1")
	}
	if len(parts) != 3 || parts[1] == "" {
		return nil, errForm
	}
	begin, end := cmp.Or(parts[0], "0"), parts[1]
	width := 0
	if len(begin) > 1 && begin[0] == '0' {
		if width = len(begin); len(end) != width {
			return nil, errors.New("a range that begins with a leading zero must end in as many digits")
		}
	}

	first, last := strings.Index(letters, begin), strings.Index(letters, end)
	format := func(n int) string { return letters[n : n+1] }
	step, err := strconv.Atoi(parts[2])
	if first < 0 || last < 0 {
		var firstErr, lastErr error
		first, firstErr = strconv.Atoi(begin)
		last, lastErr = strconv.Atoi(end)
		err = cmp.Or(err, firstErr, lastErr)
		format = func(n int) string { return fmt.Sprintf("%0*d", width, n) }
	}
	if err != nil || first < 0 || first > last || step < 1 {
		return nil, errForm
	}
	if (last-first)/step >= maxHosts {
		return nil, errTooManyHosts
	}
	for n := range (last-first)/step + 1 {
		items = append(items, format(first+n*step))
	}
	return items, nil
}
