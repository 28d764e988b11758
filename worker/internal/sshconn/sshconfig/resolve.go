package sshconfig

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/sshsyntax"
)

// Query names a host. What it sets wins over the files.
type Query struct {
	Alias string
	Name  string
	User  string
	Port  int
	// DefaultUser stands in for the local user when the files name nobody.
	DefaultUser string
	// Routed says that the way to the host is settled, so ProxyJump and ProxyCommand do not count.
	Routed bool
}

// Host is what the configuration says about one host, with all tokens expanded.
type Host struct {
	Name             string
	User             string
	Port             int
	IdentityFiles    []string
	CertificateFiles []string
	IdentitiesOnly   bool
	// AgentSocket is empty when no agent is to be used.
	AgentSocket      string
	ProxyJump        []string
	ProxyCommand     string
	UserKnownHosts   []string
	GlobalKnownHosts []string
	KeyAlias         string
	Policy           schemas.HostKeyPolicy
	ConnectTimeout   time.Duration
	// KnownHostsCommand may be nil.
	KnownHostsCommand *KnownHostsCommand
	Limits

	tag       string
	canonical canonicalization
	// ignored has the patterns of IgnoreUnknown.
	ignored []string
}

type resolver struct {
	ctx    context.Context
	config *Config
	query  Query
	// name is what Host lines are tested against.
	name  string
	final bool
	host  Host
	// settled holds the keywords that have a value: the first one wins.
	settled map[string]bool
}

// Resolve looks a host up. It runs the commands of Match exec.
func (c *Config) Resolve(ctx context.Context, query Query) (Host, error) {
	r := resolver{
		ctx: ctx, config: c, query: query, name: query.Alias,
		host:    Host{User: query.User, Port: query.Port},
		settled: map[string]bool{"user": query.User != "", "port": query.Port != 0, "proxyjump": query.Routed},
	}
	if err := r.walk(c.files, nil); err != nil {
		return Host{}, err
	}
	if c.finalPass || r.host.canonical.direct {
		host, err := r.soFar()
		if err == nil {
			r.name, err = r.canonicalName(host)
		}
		if err != nil {
			return Host{}, err
		}
		r.host.Name, r.final, r.settled["hostname"] = strings.ReplaceAll(r.name, "%", "%%"), true, true
		if err := r.walk(c.files, nil); err != nil {
			return Host{}, err
		}
	}
	return r.finish()
}

// walk applies the blocks that match. Where there is no telling whether one does, the doubt
// becomes an error only if the block would make a difference.
func (r *resolver) walk(files []*file, outerDoubt error) error {
	for _, f := range files {
		for _, index := range f.candidates(r.name) {
			block, doubt := f.blocks[index], outerDoubt
			if applies, err := r.applies(block.header); err != nil {
				doubt = fmt.Errorf("%s: %w", block.header.place, err)
			} else if !applies {
				continue
			}
			for _, l := range block.lines {
				if err := r.apply(l, doubt); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *resolver) apply(l line, doubt error) error {
	slot := l.keyword
	if slot == "proxycommand" {
		slot = "proxyjump" // whichever comes first shuts out the other
	}
	set := setters[l.keyword]
	switch unknown := set == nil && l.keyword != "include"; {
	case r.settled[slot], unknown && sshsyntax.Matches(r.host.ignored, l.keyword):
		return nil
	case unknown:
		return fmt.Errorf("%s: the keyword %q is unknown, and IgnoreUnknown does not list it", l.place, l.keyword)
	case l.err != nil:
		return fmt.Errorf("%s: %w", l.place, l.err)
	case l.keyword == "include":
		return r.walk(l.included, doubt)
	case doubt != nil:
		return doubt
	}
	r.settled[slot] = slot != "identityfile" && slot != "certificatefile"
	set(&r.host, &l)
	if l.err != nil {
		return fmt.Errorf("%s: %w", l.place, l.err)
	}
	return nil
}

// soFar returns the host as it stands, with its name, user and port filled in.
func (r *resolver) soFar() (Host, error) {
	host := r.host
	name, err := expand(cmp.Or(host.Name, "%h"), tokens{'h': r.query.Alias}, false)
	if err != nil {
		return Host{}, fmt.Errorf("HostName: %w", err)
	}
	name, zone, zoned := strings.Cut(name, "%")
	host.Name = strings.ToLower(name)
	if zoned {
		host.Name += "%" + zone
	}
	host.User = cmp.Or(host.User, r.query.DefaultUser, r.config.local.User)
	host.Port = cmp.Or(host.Port, 22)
	return host, nil
}

func (r *resolver) finish() (Host, error) {
	host, err := r.soFar()
	if err != nil {
		return Host{}, err
	}
	host.Name = cmp.Or(r.query.Name, host.Name)
	values := r.config.local.tokens(r.query.Alias, host)
	if host.ProxyCommand, err = expandCommand(host.ProxyCommand, values); err != nil {
		return Host{}, fmt.Errorf("ProxyCommand: %w", err)
	}
	for i, hop := range host.ProxyJump {
		if host.ProxyJump[i], err = expand(strings.TrimPrefix(hop, "ssh://"), values, false); err != nil {
			return Host{}, fmt.Errorf("ProxyJump: %w", err)
		}
	}
	for _, paths := range []*[]string{&host.IdentityFiles, &host.CertificateFiles, &host.UserKnownHosts, &host.GlobalKnownHosts, &host.RevokedFiles} {
		if *paths, err = r.expandPaths(*paths, values); err != nil {
			return Host{}, err
		}
	}
	if host.KnownHostsCommand != nil {
		host.KnownHostsCommand.Tokens = values
	}
	host.AgentSocket, err = r.agentSocket(values)
	return host, err
}

// expandPaths keeps nil, which is "unset", apart from the empty list that "none" gives.
func (r *resolver) expandPaths(paths []string, values tokens) ([]string, error) {
	if paths == nil {
		return nil, nil
	}
	expanded := []string{}
	for _, text := range paths {
		path, err := expand(text, values, true)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", text, err)
		}
		if path = r.config.local.ExpandHome(path); !strings.EqualFold(path, "none") && !slices.Contains(expanded, path) {
			expanded = append(expanded, path)
		}
	}
	return expanded, nil
}

func (r *resolver) agentSocket(values tokens) (string, error) {
	switch setting := r.host.AgentSocket; {
	case setting == "" || setting == "SSH_AUTH_SOCK":
		return os.Getenv("SSH_AUTH_SOCK"), nil
	case setting[0] == '$' && !strings.HasPrefix(setting, "${"):
		return os.Getenv(setting[1:]), nil
	}
	paths, err := r.expandPaths([]string{r.host.AgentSocket}, values)
	return cmp.Or(paths...), err
}
