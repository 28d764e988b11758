// Package connection reads the variables with which an Ansible inventory says how to reach a host.
//
// One that could lead to another machine or account is never passed over: it is obeyed, or it is an error.
package connection

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"terraform.local/tfsystem/provider/internal/ansible/jinja"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/schemas"
)

// Way is how to reach a host. What the inventory does not say is zero.
type Way struct {
	Address        string
	SSH            schemas.SSH
	Become         *bool
	BecomePassword *string
	BecomeMethod   schemas.SudoMethod
}

// Given says what the provider block has, which stands in for a variable that cannot be used.
type Given struct {
	Password, SudoPassword bool
	// Route is a jump host or a client configuration.
	Route bool
}

// Of reads the variables of one host.
func Of(scope vars.Scope, given Given) (way Way, _ error) {
	r := &reader{scope: scope}
	way.Address = r.address()
	way.SSH.User = r.text("ansible_ssh_user", "ansible_user")
	way.SSH.Port = r.port()
	way.SSH.PrivateKeyFile = r.text("ansible_ssh_private_key_file", "ansible_private_key_file")
	way.SSH.Password = r.secret(given.Password, "ansible_ssh_password", "ansible_ssh_pass", "ansible_password")
	if checks := r.flag("ansible_ssh_host_key_checking", "ansible_host_key_checking"); checks != nil && *checks {
		way.SSH.HostKeyPolicy = schemas.Strict
	}
	for _, name := range []string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"} {
		if err := readOptions(r.text(name), &way.SSH, given.Route); err != nil {
			r.fail(name, err)
		}
	}
	r.become(&way, given)
	return way, r.err
}

// reader keeps the first error.
type reader struct {
	scope vars.Scope
	err   error
}

func (r *reader) fail(name string, err error) { r.err = cmp.Or(r.err, fmt.Errorf("%s: %w", name, err)) }

// text is the first of the variables that is set. Ansible prefers the name that has its plugin's in it.
func (r *reader) text(names ...string) string {
	for _, name := range names {
		value, defined, err := r.scope.Lookup(name)
		if defined && err == nil {
			value, err = jinja.Resolve(value, r.scope)
		}
		if err != nil {
			r.fail(name, err)
			return ""
		}
		switch value := value.(type) {
		case nil:
		case string:
			return value
		case int64, bool:
			return fmt.Sprint(value)
		default:
			r.fail(name, fmt.Errorf("must be text, not a %s", kindOf(value)))
		}
	}
	return ""
}

func kindOf(value vars.Value) string {
	if _, is := value.(float64); is {
		return "fraction; put it in quotes"
	}
	return "list or a mapping"
}

// secret passes over one that cannot be read, as when it is vaulted, if the provider block has its own.
func (r *reader) secret(isGiven bool, names ...string) string {
	earlier := r.err
	text := r.text(names...)
	if isGiven {
		r.err = earlier
	}
	return text
}

func (r *reader) flag(names ...string) *bool {
	switch text := strings.ToLower(r.text(names...)); text {
	case "":
	case "true", "yes", "on", "1", "y", "t":
		return new(true)
	case "false", "no", "off", "0", "n", "f":
		return new(false)
	default:
		r.fail(names[len(names)-1], fmt.Errorf("must be true or false, not %q", text))
	}
	return nil
}

func (r *reader) address() string {
	plugin := r.text("ansible_connection")
	switch strings.TrimPrefix(strings.TrimPrefix(plugin, "ansible.builtin."), "ansible.legacy.") {
	case "local":
		return schemas.LocalHost
	case "", "ssh", "smart", "paramiko", "paramiko_ssh":
	default:
		r.fail("ansible_connection", fmt.Errorf("is %q, and only ssh and local are supported", plugin))
	}
	address := r.text("ansible_ssh_host", "ansible_host", "inventory_hostname")
	if _, err := schemas.ParseEndpoint(address); err != nil {
		r.fail("ansible_host", err)
	} else if address == schemas.LocalHost && r.text("inventory_hostname") != address {
		r.fail("ansible_host", fmt.Errorf("is %q, which here means the machine that runs Terraform; give the host's full name", address))
	}
	return address
}

func (r *reader) port() int {
	text := r.text("ansible_ssh_port", "ansible_port")
	port, err := strconv.ParseUint(text, 10, 16)
	if text != "" && (err != nil || port == 0) {
		r.fail("ansible_port", fmt.Errorf("must be a number from 1 to 65535, not %q", text))
	}
	return int(port)
}

func (r *reader) become(way *Way, given Given) {
	way.Become = r.flag("ansible_become")
	if password := r.secret(given.SudoPassword, "ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"); password != "" {
		way.BecomePassword = &password
	}
	switch method := r.text("ansible_become_method"); method {
	case "":
	case "sudo", "ansible.builtin.sudo":
		way.BecomeMethod = schemas.Sudo
	case "doas", "community.general.doas":
		way.BecomeMethod = schemas.Doas
	default:
		r.fail("ansible_become_method", fmt.Errorf("is %q, and only sudo and doas are supported", method))
	}
	if user := r.text("ansible_sudo_user", "ansible_become_user"); user != "" && user != "root" {
		r.fail("ansible_become_user", fmt.Errorf("is %q, and only root is supported; set owner on files, and user on commands", user))
	}
}
