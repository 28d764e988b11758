package sshconn

import (
	"cmp"
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/sshconn/hostkeys"
	"terraform.local/tfsystem/worker/internal/sshconn/identity"
	"terraform.local/tfsystem/worker/internal/sshconn/sshconfig"
)

// sharedIdleExpiry keeps a shared pool's connections from one run to the next.
const sharedIdleExpiry = 30 * time.Minute

// Sharing is the terms on which a pool serves jobs from other machines.
//
// This machine's client configuration, keys and agent serve a route only if every name on it is
// Allowed. Any other route is resolved again with only the credentials that the job brings.
type Sharing struct {
	Allowed Allowed
	// ConfigFile is the SSH client configuration of every job.
	ConfigFile string
	// HostKeys says where the key of a host is kept once it is accepted.
	HostKeys func(name string) hostkeys.Register
}

// NewSharedPool returns an empty pool.
func NewSharedPool(sharing Sharing) *Pool {
	env := currentEnvironment()
	env.sharing, env.idleExpiry = &sharing, sharedIdleExpiry
	p := newPool(env)
	p.hostKeys.Registers = sharing.HostKeys
	return p
}

// CheckConfigFile says why a file cannot be a Sharing's ConfigFile.
func CheckConfigFile(name string) error {
	env := currentEnvironment()
	_, err := sshconfig.Load(name, env.systemDir, env.local)
	return err
}

// checkSettings refuses settings that name a file of this machine.
func (e environment) checkSettings(settings schemas.SSH) error {
	forbid := func(setting, wayOut string) error {
		return schemas.Failf(schemas.CodeForbidden, "ssh.%s names a file, and a shared worker reads none for a job; %s", setting, wayOut)
	}
	switch {
	case settings.ConfigFile != "" && settings.ConfigFile != "none":
		return forbid("config_file", "give its settings in ssh and inventory, or put them in the worker's --ssh-config")
	case settings.KnownHostsFile != "":
		return forbid("known_hosts_file", "set ssh.host_key, or add the keys to the worker's known_hosts")
	}
	for _, way := range slices.Concat([]schemas.Login{settings.Login}, settings.Fallbacks) {
		switch {
		case way.PrivateKeyFile != "":
			return forbid("private_key_file", "give the key's text in ssh.private_key")
		case way.Certificate != "" && !identity.IsPublicKey(e.local.ExpandHome(way.Certificate)):
			return forbid("certificate", "give the certificate's text")
		}
	}
	return nil
}

// notAllowedError is the first name of a route that is not allowed.
type notAllowedError string

func (e notAllowedError) Error() string { return string(e) + " is not allowed" }

// admit is route under the pool's terms, if it has any.
func (r router) admit(target schemas.Target) (*route, error) {
	found, err := r.route(target)
	name, notAllowed := errors.AsType[notAllowedError](err)
	if !notAllowed {
		return found, err
	}
	if !slices.ContainsFunc(slices.Concat([]schemas.Login{r.settings.Login}, r.settings.Fallbacks), func(way schemas.Login) bool {
		return way.PrivateKey != "" || way.Password != ""
	}) {
		return nil, schemas.Failf(schemas.CodeForbidden,
			"the worker's own credentials may not be used for %s; set ssh.private_key_file or ssh.password, or add the host to the worker's --allow", string(name))
	}
	r.jobCredentialsOnly = true
	if found, err = r.route(target); err == nil {
		found.scopeHostKeys()
	}
	return found, err
}

// scopeHostKeys files the host keys of such a route under its jump hosts. Its jump host decides who answers, and so must not speak for other routes.
func (r *route) scopeHostKeys() {
	for i, l := range r.logins {
		if l.Jump != nil {
			l.Jump.scopeHostKeys()
			hop := l.Jump.logins[0].Trust
			r.logins[i].Trust.Via = hop.Via + hop.Address() + ","
		}
	}
}

// The configuration's tokens put names into commands and paths, so they must be no more than names.
var (
	plainName = regexp.MustCompile(`^\w[\w.-]*$`)
	plainUser = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@+\\-]*\$?$`)
)

func isPlainHost(name string) bool {
	if address, err := netip.ParseAddr(name); err == nil {
		return address.Zone() == "" || plainName.MatchString(address.Zone())
	}
	return plainName.MatchString(name)
}

// resolve looks up one host of a route, as far as the pool's terms allow.
func (r router) resolve(query sshconfig.Query) (sshconfig.Host, error) {
	if r.env.sharing == nil {
		return r.consult(query)
	}
	for _, name := range []string{query.Alias, query.Name} {
		if name != "" && !isPlainHost(name) {
			return sshconfig.Host{}, schemas.Failf(schemas.CodeForbidden, "a shared worker takes no such host name as %q; use letters, digits, dots and dashes, or an IP address", name)
		}
	}
	if user := cmp.Or(query.User, query.DefaultUser); user != "" && !plainUser.MatchString(user) {
		return sshconfig.Host{}, schemas.Failf(schemas.CodeForbidden, `a shared worker takes no such user name as %q; use letters, digits and _ . @ + \ -`, user)
	}
	host, err := r.consult(query)
	switch {
	case err != nil:
	case r.jobCredentialsOnly:
		host = restrictedHost(query, host)
	case !r.env.sharing.Allowed.Has(host.Name):
		err = notAllowedError(host.Name)
	case query.Name != "" && host.ProxyCommand != "":
		// The command may go where the alias leads, whatever name it is given.
		query.Name = ""
		_, err = r.resolve(query)
	}
	return host, err
}

func (r router) consult(query sshconfig.Query) (sshconfig.Host, error) {
	host, err := r.config.Resolve(r.ctx, query)
	if err != nil {
		return host, configFailure(err)
	}
	return host, nil
}

// restrictedHost takes from the configuration only what judges host keys, and what it forbids.
func restrictedHost(query sshconfig.Query, configured sshconfig.Host) sshconfig.Host {
	name := cmp.Or(query.Name, query.Alias)
	if !strings.Contains(name, "%") { // A zone keeps its case.
		name = strings.ToLower(name)
	}
	return sshconfig.Host{
		Name: name, User: cmp.Or(query.User, query.DefaultUser), Port: cmp.Or(query.Port, 22),
		IdentityFiles: []string{}, IdentitiesOnly: true,
		UserKnownHosts: configured.UserKnownHosts, GlobalKnownHosts: configured.GlobalKnownHosts, Policy: configured.Policy,
		KnownHostsCommand: configured.KnownHostsCommand, Limits: configured.Limits,
	}
}
