package sshconn

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/sshconn/hostkeys"
	"terraform.local/tfsystem/worker/internal/sshconn/identity"
	"terraform.local/tfsystem/worker/internal/sshconn/sshconfig"
)

const maxJumps = 16

// digest identifies settings without holding their secrets.
type digest [sha256.Size]byte

func digestOf[T schemas.SSH | []login | login](value T) digest {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value) // these types always encode
	return digest(hash.Sum(nil))
}

// route is a target with every setting resolved. Routes with the same ID share a connection.
type route struct {
	ID digest
	// logins are tried in order.
	logins []login
	// timeout bounds the attempt at one login.
	timeout time.Duration
}

// login is one way to one account. Its fields are exported to be digested.
type login struct {
	User        string
	Trust       hostkeys.Trust
	Credentials identity.Credentials
	// At most one of Jump and ProxyCommand is set.
	Jump               *route
	ProxyCommand       string
	JobCredentialsOnly bool
}

// router resolves the route of one target.
type router struct {
	ctx      context.Context
	config   *sshconfig.Config
	env      environment
	settings schemas.SSH
	// jobCredentialsOnly leaves out all of this machine's credentials; see Sharing.
	jobCredentialsOnly bool
}

func (r router) route(target schemas.Target) (*route, error) {
	if err := validate(target, r.settings); err != nil {
		return nil, err
	}
	endpoint, err := endpointOf(target)
	if err != nil {
		return nil, err
	}
	primary := r.settings.Login
	primary.User, primary.Port = cmp.Or(endpoint.User, primary.User), cmp.Or(endpoint.Port, primary.Port)

	var logins []login
	var timeout time.Duration
	for _, fallback := range slices.Concat([]schemas.Login{{}}, r.settings.Fallbacks) {
		way := inherit(fallback, primary)
		query := sshconfig.Query{Alias: endpoint.Name, User: way.User, Port: way.Port, Routed: len(r.settings.Jump) > 0}
		if target.KnownOnly {
			known, err := parseEndpoint("the remembered address", target.Known.Address)
			if err != nil {
				return nil, err
			}
			query.Name, query.Port = known.Name, known.Port
		}
		host, err := r.lookUp(query)
		if err != nil {
			return nil, err
		}
		l := r.login(host, way)
		l.Trust.Pins, l.Trust.InstanceID = r.settings.HostKey, target.InstanceID
		if query.Routed {
			l.Jump, err = r.jump(r.settings.Jump, true, nil)
		} else {
			l.Jump, err = r.jump(host.ProxyJump, false, nil)
		}
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(logins, func(earlier login) bool { return digestOf(earlier) == digestOf(l) }) {
			logins, timeout = append(logins, l), cmp.Or(timeout, host.ConnectTimeout)
		}
	}
	return r.newRoute(logins, timeout), nil
}

func (r router) newRoute(logins []login, configured time.Duration) *route {
	timeout := cmp.Or(time.Duration(r.settings.ConnectTimeout), configured, r.env.attemptTimeout)
	return &route{ID: digestOf(logins), logins: logins, timeout: timeout}
}

// jump resolves the route to the last of the hops. As in ssh, only the first hop may bring a proxy
// of its own. Hops that are listed in ssh.jump share the settings' user and password.
func (r router) jump(hops []string, listed bool, behind []string) (*route, error) {
	if len(hops) == 0 {
		return nil, nil
	}
	last, earlier := hops[len(hops)-1], hops[:len(hops)-1]
	if behind = append(behind, last); len(behind) > maxJumps || slices.Contains(behind[:len(behind)-1], last) {
		return nil, schemas.Failf(schemas.CodeInvalid,
			"the jump hosts form a loop (%s); give the outermost one \"ProxyJump none\" in the SSH client configuration", strings.Join(behind, " via "))
	}
	endpoint, err := parseEndpoint("jump host", last)
	if err != nil {
		return nil, err
	}
	query := sshconfig.Query{Alias: endpoint.Name, User: endpoint.User, Port: endpoint.Port, Routed: len(earlier) > 0}
	way := r.settings.Login
	if listed {
		query.DefaultUser = way.User
	} else {
		way.Password = ""
	}
	host, err := r.lookUp(query)
	if err != nil {
		return nil, err
	}
	l := r.login(host, way)
	if !listed || host.IdentityFiles != nil {
		// The settings' key is meant for the target, and this host may well want another.
		r.addAmbientKeys(&l.Credentials, host, way)
	}
	if !query.Routed {
		earlier, listed = host.ProxyJump, false
	}
	if l.Jump, err = r.jump(earlier, listed, behind); err != nil {
		return nil, err
	}
	return r.newRoute([]login{l}, host.ConnectTimeout), nil
}

func (r router) lookUp(query sshconfig.Query) (sshconfig.Host, error) {
	host, err := r.resolve(query)
	if err != nil {
		return host, err
	}
	if host.User == "" {
		return host, schemas.Failf(schemas.CodeInvalid, "there is no user to log in as; set ssh.user")
	}
	return host, nil
}

func configFailure(err error) error {
	return schemas.Failf(schemas.CodeInvalid, "SSH client configuration: %v; correct it, or set ssh.config_file to another file or to \"none\"", err)
}

func (r router) login(host sshconfig.Host, way schemas.Login) login {
	home := r.env.local.ExpandHome
	credentials := identity.Credentials{
		PrivateKey: way.PrivateKey, PrivateKeyFile: home(way.PrivateKeyFile), Passphrase: way.Passphrase,
		Certificate: home(way.Certificate), CertificateFiles: host.CertificateFiles, Password: way.Password,
	}
	if way.Agent == nil || *way.Agent {
		credentials.AgentSocket, credentials.WholeAgent = host.AgentSocket, way.Agent != nil
	}
	if way.PrivateKey == "" && way.PrivateKeyFile == "" {
		r.addAmbientKeys(&credentials, host, way)
	}
	return login{User: host.User, Trust: r.trust(host), Credentials: credentials, ProxyCommand: host.ProxyCommand, JobCredentialsOnly: r.jobCredentialsOnly}
}

// addAmbientKeys adds the keys that ssh would find by itself.
func (r router) addAmbientKeys(credentials *identity.Credentials, host sshconfig.Host, way schemas.Login) {
	credentials.WholeAgent = !host.IdentitiesOnly || way.Agent != nil && *way.Agent
	credentials.IdentityFiles = host.IdentityFiles
	if host.IdentityFiles == nil {
		credentials.DefaultFiles = r.env.defaultKeys
	}
}

func (r router) trust(host sshconfig.Host) hostkeys.Trust {
	trust := hostkeys.Trust{
		Name: host.Name, Port: host.Port, Alias: host.KeyAlias,
		Policy:    cmp.Or(r.settings.HostKeyPolicy, host.Policy, schemas.AcceptNew),
		UserFiles: host.UserKnownHosts, GlobalFiles: host.GlobalKnownHosts, Command: host.KnownHostsCommand, Limits: host.Limits,
	}
	if r.settings.KnownHostsFile != "" {
		trust.UserFiles = []string{r.env.local.ExpandHome(r.settings.KnownHostsFile)}
	} else if trust.UserFiles == nil {
		trust.UserFiles = []string{r.env.local.ExpandHome("~/.ssh/known_hosts"), r.env.local.ExpandHome("~/.ssh/known_hosts2")}
	}
	if trust.GlobalFiles == nil {
		trust.GlobalFiles = []string{filepath.Join(r.env.systemDir, "ssh_known_hosts")}
	}
	return trust
}

// inherit fills in what a fallback leaves unset. A certificate goes with its key.
func inherit(fallback, primary schemas.Login) schemas.Login {
	if fallback.PrivateKey == "" && fallback.PrivateKeyFile == "" {
		fallback.PrivateKey, fallback.PrivateKeyFile = primary.PrivateKey, primary.PrivateKeyFile
		fallback.Certificate = cmp.Or(fallback.Certificate, primary.Certificate)
	}
	fallback.User = cmp.Or(fallback.User, primary.User)
	fallback.Port = cmp.Or(fallback.Port, primary.Port)
	fallback.Passphrase = cmp.Or(fallback.Passphrase, primary.Passphrase)
	fallback.Password = cmp.Or(fallback.Password, primary.Password)
	fallback.Agent = cmp.Or(fallback.Agent, primary.Agent)
	return fallback
}

func endpointOf(target schemas.Target) (schemas.Endpoint, error) {
	host, err := parseEndpoint("host", target.Host)
	if err != nil || target.Address == "" {
		return host, err
	}
	address, err := parseEndpoint("address", target.Address)
	address.User, address.Port = cmp.Or(address.User, host.User), cmp.Or(address.Port, host.Port)
	return address, err
}

func parseEndpoint(role, text string) (schemas.Endpoint, error) {
	endpoint, err := schemas.ParseEndpoint(text)
	if err != nil {
		return endpoint, schemas.Failf(schemas.CodeInvalid, "%s: %v", role, err)
	}
	return endpoint, nil
}

func validate(target schemas.Target, settings schemas.SSH) error {
	badPort := func(way schemas.Login) bool { return way.Port < 0 || way.Port > 65535 }
	switch {
	case badPort(settings.Login) || slices.ContainsFunc(settings.Fallbacks, badPort):
		return schemas.Failf(schemas.CodeInvalid, "ssh.port is not a number from 1 to 65535")
	case settings.ConnectTimeout < 0:
		return schemas.Failf(schemas.CodeInvalid, "ssh.connect_timeout is negative; give a duration such as \"30s\"")
	case !slices.Contains([]schemas.HostKeyPolicy{"", schemas.AcceptNew, schemas.Strict, schemas.Off}, settings.HostKeyPolicy):
		return schemas.Failf(schemas.CodeInvalid, "ssh.host_key_policy is %q; use accept-new, strict or off", settings.HostKeyPolicy)
	case target.KnownOnly && (target.Known.Address == "" || target.Known.HostKey == ""):
		return schemas.Failf(schemas.CodeInvalid, "the job is only for the known machine, but lacks its address or host key")
	}
	return nil
}
