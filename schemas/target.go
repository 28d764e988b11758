package schemas

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
)

// LocalHost is the name of the machine that runs Terraform.
const LocalHost = "local"

// Target says which machine a job is for. It holds nothing secret.
type Target struct {
	// Host is the name that the user wrote, [user@]name[:port].
	Host string `json:"host"`
	// Address, in the same form, is dialled in place of Host when set. The
	// parts that it leaves out come from Host.
	Address string `json:"address,omitempty"`
	// Pool routes the job to the workers that can reach the host.
	Pool string `json:"pool,omitempty"`
	// InstanceID tells apart machines that follow each other at one address.
	InstanceID string `json:"instance_id,omitempty"`
	Sudo       bool   `json:"sudo,omitempty"`

	// Known is the machine that answered last time. Another key at the same
	// address is refused unless the user's own settings vouch for it.
	Known Machine `json:"known,omitzero"`
	// KnownOnly sends the job to Known and nowhere else, whatever the name
	// resolves to now. Undos set it.
	KnownOnly bool `json:"known_only,omitempty"`
	// AwaitBoot keeps dialling a host that does not answer yet.
	AwaitBoot bool `json:"await_boot,omitempty"`
}

// Machine is where a host name led.
type Machine struct {
	// Address is the name:port that was dialled, after every alias.
	Address string `json:"address,omitempty"`
	// HostKey is "TYPE SHA256:FINGERPRINT". A certificate counts as its key.
	HostKey string `json:"host_key,omitempty"`
}

// Access is how to log in and escalate. It only ever travels sealed.
type Access struct {
	SSH          SSH    `json:"ssh,omitzero"`
	SudoPassword string `json:"sudo_password,omitempty"`
	// SudoMethod is empty for the one that the host has.
	SudoMethod SudoMethod `json:"sudo_method,omitempty"`
}

// SudoMethod is a program that gives root's rights.
type SudoMethod string

// The methods, in the order in which they are looked for.
const (
	Sudo SudoMethod = "sudo"
	Doas SudoMethod = "doas"
)

// SSH mirrors the provider's ssh setting. What is unset comes from the SSH
// client configuration, and then from OpenSSH's defaults.
type SSH struct {
	Login
	ConfigFile     string        `json:"config_file,omitempty"`
	KnownHostsFile string        `json:"known_hosts_file,omitempty"`
	HostKey        string        `json:"host_key,omitempty"`
	HostKeyPolicy  HostKeyPolicy `json:"host_key_policy,omitempty"`
	Jump           []string      `json:"jump,omitempty"`
	ConnectTimeout Duration      `json:"connect_timeout,omitzero"`
	MaxSessions    int           `json:"max_sessions,omitempty"`
	// Fallbacks are tried once each, in order, when Login fails. What one
	// leaves unset comes from Login.
	Fallbacks []Login `json:"fallbacks,omitempty"`
}

// Login is one way in.
type Login struct {
	User           string `json:"user,omitempty"`
	Port           int    `json:"port,omitempty"`
	PrivateKey     string `json:"private_key,omitempty"`
	PrivateKeyFile string `json:"private_key_file,omitempty"`
	Passphrase     string `json:"passphrase,omitempty"`
	Certificate    string `json:"certificate,omitempty"`
	Password       string `json:"password,omitempty"`
	Agent          *bool  `json:"agent,omitempty"`
}

// HostKeyPolicy says what to do with a host key that nothing vouches for.
type HostKeyPolicy string

// The host key policies.
const (
	AcceptNew HostKeyPolicy = "accept-new"
	Strict    HostKeyPolicy = "strict"
	Off       HostKeyPolicy = "off"
)

// Endpoint is a parsed [user@]name[:port]. Parts left out are zero.
type Endpoint struct {
	User string
	Name string
	Port int
}

// ParseEndpoint reads [user@]name[:port]. An IPv6 address needs brackets only
// when a port follows it.
func ParseEndpoint(text string) (Endpoint, error) {
	if len(text) > MaxHostName {
		return Endpoint{}, fmt.Errorf("a host is at most %d bytes long", MaxHostName)
	}
	endpoint, err := splitEndpoint(text)
	if err != nil {
		return Endpoint{}, fmt.Errorf("%q is not [user@]name[:port]: %w", text, err)
	}
	return endpoint, nil
}

func splitEndpoint(text string) (Endpoint, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return Endpoint{}, errors.New("it holds white space")
	}
	endpoint := Endpoint{Name: text}
	if at := strings.LastIndexByte(text, '@'); at == 0 {
		return Endpoint{}, errors.New("the user is empty")
	} else if at > 0 {
		endpoint.User, endpoint.Name = text[:at], text[at+1:]
	}
	if isIPv6(endpoint.Name) {
		return endpoint, nil
	}
	if colon := strings.LastIndexByte(endpoint.Name, ':'); colon > strings.LastIndexByte(endpoint.Name, ']') {
		port, err := strconv.ParseUint(endpoint.Name[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return Endpoint{}, errors.New("the port is not a number from 1 to 65535")
		}
		endpoint.Name, endpoint.Port = endpoint.Name[:colon], int(port)
	}
	if inner := strings.Trim(endpoint.Name, "[]"); endpoint.Name == "["+inner+"]" && isIPv6(inner) {
		endpoint.Name = inner
	} else if endpoint.Name == "" || endpoint.Name[0] == '-' || strings.ContainsAny(endpoint.Name, "[]:/") {
		return Endpoint{}, errors.New("the name is neither a host name nor an IP address")
	}
	return endpoint, nil
}

func isIPv6(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is6() && !strings.ContainsAny(address.Zone(), "[]:/")
}
