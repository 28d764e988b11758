package sshd

import (
	"net/netip"
	"strings"

	"terraform.local/tfsystem/schemas/sshsyntax"
)

// A login is what Match lines ask about. The last three are empty unless the job came in by SSH.
type login struct {
	user                             string
	groups                           []string
	address, localAddress, localPort string
}

// An applicability says for which of a user's connections a setting holds.
type applicability struct {
	// ours is for the job's own. some and all are for those that may ever come.
	ours, some, all bool
}

func (l login) applies(within [][]string) applicability {
	v := applicability{true, true, true}
	for _, words := range within {
		for len(words) > 0 {
			criterion, patterns, joined := strings.Cut(words[0], "=")
			criterion, words = strings.ToLower(criterion), words[1:]
			if criterion == "all" {
				continue
			}
			if !joined && len(words) > 0 {
				patterns, words = words[0], words[1:]
			}
			holds, ofUser := l.meets(criterion, patterns)
			v = applicability{ours: v.ours && holds, some: v.some && (holds || !ofUser), all: v.all && holds && ofUser}
		}
	}
	return v
}

// meets also says whether the user alone decides.
func (l login) meets(criterion, patterns string) (holds, ofUser bool) {
	switch criterion {
	case "user":
		return matchesList(patterns, sshsyntax.MatchesOne, l.user), true
	case "group":
		return matchesList(patterns, sshsyntax.MatchesOne, l.groups...), true
	case "invalid-user":
		return false, true
	case "host": // Without UseDNS, a client's name is its address.
		return l.address != "" && matchesList(strings.ToLower(patterns), sshsyntax.MatchesOne, l.address), false
	case "address":
		return matchesList(patterns, matchesAddress, l.address), false
	case "localaddress":
		return matchesList(patterns, matchesAddress, l.localAddress), false
	case "localport":
		return patterns == l.localPort, false
	}
	return false, false
}

// matchesList wants a name that a pattern matches, and none that a negated one does.
func matchesList(patterns string, matches func(pattern, name string) bool, names ...string) (found bool) {
	for pattern := range strings.SplitSeq(patterns, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		for _, name := range names {
			if !matches(pattern, name) {
				continue
			}
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}

func matchesAddress(pattern, text string) bool {
	address, err := netip.ParseAddr(text)
	if err != nil {
		return false
	}
	if network, err := netip.ParsePrefix(pattern); err == nil {
		return network.Contains(address)
	}
	if single, err := netip.ParseAddr(pattern); err == nil {
		return single == address
	}
	return sshsyntax.MatchesOne(pattern, text)
}
