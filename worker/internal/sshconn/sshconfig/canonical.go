package sshconfig

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas/sshsyntax"
)

// canonicalization is how a short name becomes the one that is dialled, and that Host lines are tested against again.
type canonicalization struct {
	// direct is for a host without a proxy, and proxied for one with.
	direct, proxied bool
	domains         []string
	// maxDots is nil for the default.
	maxDots    *int
	noFallback bool
	// cnames are rules of the form SOURCES:TARGETS.
	cnames []string
}

// nameService is the part of net.Resolver that is used.
type nameService interface {
	LookupHost(ctx context.Context, name string) ([]string, error)
	LookupCNAME(ctx context.Context, name string) (string, error)
}

// canonicalName is the host's name as CanonicalizeHostname has it.
func (r *resolver) canonicalName(host Host) (string, error) {
	c, name := host.canonical, host.Name
	proxied := r.query.Routed || host.ProxyJump != nil || host.ProxyCommand != ""
	if _, err := netip.ParseAddr(name); err == nil || !c.direct || proxied && !c.proxied {
		return name, nil
	}
	var candidates []string
	switch maxDots := c.maxDots; {
	case strings.HasSuffix(name, "."):
		candidates = []string{name}
	case maxDots == nil && strings.Count(name, ".") > 1, maxDots != nil && strings.Count(name, ".") > *maxDots:
		return r.followCNAME(name, c.cnames), nil
	default:
		for _, domain := range c.domains {
			candidates = append(candidates, name+"."+strings.ToLower(strings.TrimSuffix(domain, "."))+".")
		}
	}
	for _, candidate := range candidates {
		if _, err := r.config.names.LookupHost(r.ctx, candidate); err == nil {
			return r.followCNAME(strings.TrimSuffix(candidate, "."), c.cnames), nil
		}
	}
	if c.noFallback {
		return "", fmt.Errorf("%s is in none of the CanonicalDomains, and CanonicalizeFallbackLocal is off", name)
	}
	return r.followCNAME(name, c.cnames), nil
}

func (r *resolver) followCNAME(name string, rules []string) string {
	if len(rules) == 0 {
		return name
	}
	target, err := r.config.names.LookupCNAME(r.ctx, name)
	target = strings.ToLower(strings.TrimSuffix(target, "."))
	permitted := slices.ContainsFunc(rules, func(rule string) bool {
		sources, targets, _ := strings.Cut(strings.ToLower(rule), ":")
		return sshsyntax.Matches(strings.Split(sources, ","), name) && sshsyntax.Matches(strings.Split(targets, ","), target)
	})
	if err != nil || !permitted {
		return name
	}
	return target
}
