package sshconn

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
)

var web = schemas.Target{Host: "web"}

// forwarding starts a host that logs where it forwards to.
func forwarding(t *testing.T, keyFile string) *lab.Host {
	return labtest.Host(t, lab.Options{Flavor: lab.Rootless, KeyFile: keyFile, SSHDConfig: []string{"LogLevel DEBUG1"}})
}

func expectForwards(t *testing.T, jump, to *lab.Host, want int) {
	t.Helper()
	expectLogged(t, jump, "target "+to.Address, want)
}

func TestPrecedence(t *testing.T) {
	c := newClient(t)
	c.write(".ssh/config", "Host web\n HostName real\n User config\n Port 1\n")
	settings := schemas.SSH{Login: schemas.Login{User: "setting", Port: 2}}
	for _, row := range []struct {
		target   schemas.Target
		settings schemas.SSH
		want     string
	}{
		{web, schemas.SSH{}, "config@real:1"},
		{web, settings, "setting@real:2"},
		{schemas.Target{Host: "host@web:3"}, settings, "host@real:3"},
		{schemas.Target{Host: "host@db:3", Address: "web:4"}, settings, "host@real:4"},
		{schemas.Target{Host: "db", Address: "address@[::1]"}, settings, "address@[::1]:2"},
		{schemas.Target{Host: "host@web"}, schemas.SSH{ConfigFile: "none"}, "host@web:22"},
	} {
		found, err := c.route(t.Context(), row.target, row.settings)
		check(t, err)
		if got := found.logins[0].User + "@" + found.logins[0].Trust.Address(); got != row.want {
			t.Errorf("%+v leads to %s, want %s", row.target, got, row.want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	c, host := newClient(t), rootless(t)
	c.write(".ssh/config", "Host loop*\n ProxyJump loop1\nHost flawed\n Port x\n"+host.ClientConfig("*", host.KeyFile))
	for want, settings := range map[string]schemas.SSH{
		"ssh.port":            {Fallbacks: []schemas.Login{{Port: 70000}}},
		"ssh.connect_timeout": {ConnectTimeout: -1},
		"ssh.host_key_policy": {HostKeyPolicy: "ask"},
		"ssh.host_key is":     {HostKey: "AAAA"},
		"no such file":        {ConfigFile: "~/missing"},
		"jump host:":          {Jump: []string{"gate:ssh"}},
		"form a loop":         {Jump: []string{"loop2"}},
		"config:4: the port":  {Jump: []string{"flawed"}},
	} {
		c.fails(web, settings, schemas.CodeInvalid, want)
	}
	c.fails(schemas.Target{Host: "two words"}, schemas.SSH{}, schemas.CodeInvalid, "white space")
	c.fails(schemas.Target{Host: "web", KnownOnly: true}, schemas.SSH{}, schemas.CodeInvalid, "lacks its address")
}

func TestEditedConfigurationTakesEffect(t *testing.T) {
	c := newClient(t)
	for _, host := range []*lab.Host{rootless(t), rootless(t)} {
		c.write(".ssh/config", "Include hosts/*\r\n")
		c.write(".ssh/hosts/web", strings.ReplaceAll(host.ClientConfig("web", host.KeyFile), "\n", "\r\n"))
		if got := c.connect(web, schemas.SSH{}).Machine.Address; got != host.Endpoint() {
			t.Errorf("reached %s, want %s", got, host.Endpoint())
		}
	}
}

func TestJumpHostsAreShared(t *testing.T) {
	c, host := newClient(t), rootless(t)
	outer, inner := forwarding(t, host.KeyFile), forwarding(t, host.KeyFile)
	settings := keyOf(host)
	settings.Jump = []string{outer.Endpoint(), inner.Endpoint()}
	together(5, func(i int) {
		if _, err := c.Get(t.Context(), time.Time{}, instance(at(host), i), settings); err != nil {
			t.Error(err)
		}
	})
	conn := c.connect(instance(at(host), 0), settings)
	expectForwards(t, outer, inner, 1)
	expectForwards(t, inner, host, 5)
	expectLogged(t, inner, "Accepted publickey", 1)

	check(t, outer.DropConnections())
	eventually(t, "the break reaches the far end", func() bool { return ended(conn) })
	c.connect(instance(at(host), 0), settings)
}

func TestProxyJumpWithAKeyForEachHop(t *testing.T) {
	c, host, outer, inner := newClient(t), rootless(t), forwarding(t, ""), forwarding(t, "")
	c.write(".ssh/config", "Host web\n ProxyJump inner\nHost inner\n ProxyJump ssh://outer\n"+
		host.ClientConfig("web", host.KeyFile)+outer.ClientConfig("outer", outer.KeyFile)+inner.ClientConfig("inner", inner.KeyFile))
	c.connect(web, keyOf(host))
	expectForwards(t, outer, inner, 1)
	expectForwards(t, inner, host, 1)

	settings := keyOf(host)
	settings.Jump = []string{"outer"}
	c.connect(web, settings)
	expectForwards(t, outer, host, 1)
}

func TestJumpFailuresNameTheHop(t *testing.T) {
	c, host := newClient(t), rootless(t)
	start := func(options lab.Options) *lab.Host {
		options.Flavor, options.KeyFile = lab.Rootless, host.KeyFile
		return labtest.Host(t, options)
	}
	via := func(jump string) schemas.SSH {
		settings := keyOf(host)
		settings.Jump = []string{jump}
		return settings
	}
	stopped, closed, impostor := start(lab.Options{Stopped: true}), start(lab.Options{SSHDConfig: []string{"AllowTcpForwarding no"}}), start(lab.Options{})
	c.write(".ssh/known_hosts", listing(impostor, host.HostKey))
	c.fails(at(host), via(stopped.Endpoint()), schemas.CodeUnreachable, "jump host: "+stopped.Endpoint(), "connection refused")
	c.fails(at(host), via(impostor.Endpoint()), schemas.CodeHostKey, "jump host: the host key of "+impostor.Endpoint())
	c.fails(booting(at(host)), via(closed.Endpoint()), schemas.CodeLogin, "AllowTcpForwarding")
	c.fails(at(stopped), via(host.Endpoint()), schemas.CodeUnreachable, "the jump host cannot reach "+stopped.Endpoint())

	refusing := newRelay(t, host.Endpoint())
	for i := range 3 {
		c.fails(instance(at(host), i), via("stranger@"+refusing.Addr().String()), schemas.CodeLogin, "jump host: ", `"stranger"`)
	}
	refusing.expectDials(t, 1)

	impatient := via(host.Endpoint())
	impatient.ConnectTimeout = schemas.Duration(time.Second)
	silent := mutedRelay(t, host)
	c.fails(silent.target(), impatient, schemas.CodeUnreachable, silent.Addr().String()+" did not answer")

	pending := c.getLater(t.Context(), booting(at(stopped)), via(host.Endpoint()))
	check(t, stopped.StartSSHD())
	check(t, <-pending)
}

func TestProxyCommand(t *testing.T) {
	c, host, gate := newClient(t), rootless(t), forwarding(t, "")
	c.tool("ssh", "-V")
	gateConfig := c.write("gate", "UserKnownHostsFile "+c.write("gate_hosts", listing(gate, gate.HostKey))+"\nIdentityAgent none\n"+gate.ClientConfig("gate", gate.KeyFile))
	c.write(".ssh/config", fmt.Sprintf("ProxyCommand ssh -F %s -W %%h:%%p gate\n", gateConfig)+host.ClientConfig("web", host.KeyFile))
	c.connect(web, schemas.SSH{})
	expectForwards(t, gate, host, 1)
	c.Close()
	eventually(t, "the command ends with the pool", func() bool {
		return !slices.ContainsFunc(lab.Descendants(os.Getpid()), func(p lab.Process) bool { return p.Name == "ssh" })
	})
}

func TestProxyCommandThatFails(t *testing.T) {
	c := newClient(t)
	c.write(".ssh/config", "Host web\n ProxyCommand sh -c 'printf \"token \\033expired\" >&2'\nHost slow\n ProxyCommand sleep 600\n ConnectTimeout 1\n")
	if failure := c.fails(web, schemas.SSH{}, schemas.CodeUnreachable, "the ProxyCommand for web:22 ended"); failure.Detail != "token expired" {
		t.Errorf("the detail is %q", failure.Detail)
	}
	c.fails(schemas.Target{Host: "slow"}, schemas.SSH{}, schemas.CodeUnreachable, "did not answer within 1s")
}
