package firewall_test

import (
	"bufio"
	"net"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs/internal/firewall"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// network gives the machine a neighbour with three addresses, and the command knock, which connects from there.
const network = `[ -e /run/netns/client ] || {
ip netns add client; ip link add outside type veth peer name eth0 netns client
for net in 192.0.2.N/24 198.51.100.N/24 '2001:db8::N/64 nodad'; do
	ip address add $(echo $net | sed s/N/1/) dev outside; ip -n client address add $(echo $net | sed s/N/2/) dev eth0
done
ip link set outside up; ip -n client link set eth0 up
cat >/usr/bin/knock <<'END'
#!/usr/bin/python3 -IS
import os, socket, sys
asked = [word.split(":") for word in sys.argv[1:]]
servers = [socket.create_server(("", int(port)), family=socket.AF_INET6, dualstack_ipv6=True) for port in {port for _, port in asked}]
os.setns(os.open("/run/netns/client", os.O_RDONLY))
for name, port in asked:
    client = socket.socket(socket.AF_INET6 if name == "six" else socket.AF_INET)
    client.settimeout(2.5)
    try:
        client.connect(({"near": "192.0.2.1", "far": "198.51.100.1", "six": "2001:db8::1"}[name], int(port)))
        print("open")
    except TimeoutError: print("dropped")
    except OSError: print("refused")
END
chmod +x /usr/bin/knock
}
`

// admitTheLab lets the lab's own server in, by a rule that is none of the user's.
const admitTheLab = `grep -q 10.0.2.16 /etc/ufw/before.rules || sed -i '/^# allow all on loopback/i -A ufw-before-input -d 10.0.2.16 -j ACCEPT' /etc/ufw/before.rules
`

const startUfw = admitTheLab + `grep -q ENABLED=yes /etc/ufw/ufw.conf || { ufw allow 22/tcp; ufw --force enable; } >/dev/null
`

// trimFirewalld spares the emulated processor some 250 services. Debian's policy keeps firewalld from answering its own unit.
const trimFirewalld = `setenforce 0
find /usr/lib/firewalld/services -type f | grep -vE '/(ssh|dhcpv6-client|mdns|samba-client|netbios-ns).xml' | xargs -r rm
`

const startFirewalld = trimFirewalld + `mkdir -p /run/systemd/system/firewalld.service.d
printf '[Service]\nTimeoutStartSec=10min\n' >/run/systemd/system/firewalld.service.d/slow.conf
systemctl daemon-reload; systemctl start firewalld
`

func rule(action kinds.FirewallAction, key string) kinds.FirewallRule {
	return with(kinds.ParseFirewallKey(key), func(r *kinds.FirewallRule) { r.Action = action })
}

func with(r kinds.FirewallRule, edit func(*kinds.FirewallRule)) kinds.FirewallRule {
	edit(&r)
	return r
}

func absent(key string) kinds.FirewallRule {
	return with(kinds.ParseFirewallKey(key), func(r *kinds.FirewallRule) { r.Ensure = schemas.Absent })
}

func undo(key string) kinds.FirewallRule {
	return with(absent(key), func(r *kinds.FirewallRule) { r.Undo = true })
}

func expectLogin(r rig.Rig) {
	r.T.Helper()
	conn, err := net.Dial("tcp", r.Host.Endpoint())
	r.Must(err)
	defer conn.Close()
	r.Must(conn.SetDeadline(time.Now().Add(time.Minute)))
	if greeting, err := bufio.NewReader(conn).ReadString('\n'); !strings.HasPrefix(greeting, "SSH-") {
		r.T.Fatalf("a new connection got %q (%v)", greeting, err)
	}
}

// expectPrecedence adds the wider rules first, as a plain append would get them wrong.
func expectPrecedence(r rig.Rig) {
	rules := []kinds.FirewallRule{
		rule("allow", "8000-8999"), rule("deny", "8080-8089"), rule("allow", "8085"),
		rule("reject", "any/any,198.51.100.0/24"), rule("allow", "8081,198.51.100.2"), rule("allow", "8082,2001:db8::/32"),
	}
	for _, one := range rules {
		r.Changes(one)
	}
	r.Prints("echo $(knock near:8000 near:8081 near:8085 far:8085 far:8081 six:8082 six:8081)", "open dropped open refused open open dropped\n")
	var looks []rig.Request
	for _, one := range rules {
		looks = append(looks, r.Request(schemas.Observe, one))
	}
	for _, result := range r.DoAll(looks...) {
		if result.Failure != nil || len(result.Drift) > 0 {
			r.T.Fatalf("a rule is not obeyed: %v %v", result.Failure, result.Drift)
		}
	}
}

// expectGuard starts with a rule that allows SSH to all. The machine is behind NAT, and the jobs behind sudo.
func expectGuard(r rig.Rig) {
	const victim = "the next login, from 10.0.2.2 to port 22"
	r.Refuses(rule("deny", "22"), victim)
	r.Refuses(rule("reject", "any/any,10.0.0.0/8"), victim)
	r.Refuses(absent("22"), victim)
	if found := rig.Before[kinds.FirewallRuleState](r, r.Converge(undo("22"))); found.CutsOff != victim {
		r.T.Fatalf("the undo found %+v", found)
	}
	expectLogin(r)

	r.Changes(rule("allow", "22,10.0.2.0/24"))
	r.Changes(rule("deny", "22"))
	expectLogin(r)
	r.Refuses(absent("22,10.0.2.0/24"), victim)
	r.Changes(undo("22"))
	expectLogin(r)
}

func TestUfwWithPackets(t *testing.T) {
	rig.OnVM(t, func(r rig.Rig) {
		r.Refuses(rule("allow", "80"), "has both ufw and firewalld")
		r.Refuses(with(rule("deny", "1-1024"), func(r *kinds.FirewallRule) { r.Manager = kinds.Ufw }), "the next login")

		// It starts from files that only we have edited.
		for _, key := range []string{"22", "9001"} {
			r.Changes(with(rule("limit", key), func(r *kinds.FirewallRule) { r.Manager = kinds.Ufw }))
		}
		r.Prints(network+admitTheLab+"sed -i s/ENABLED=no/ENABLED=yes/ /etc/ufw/ufw.conf; systemctl restart ufw; echo $(knock near:9001 six:9001 six:9002)", "open open dropped\n")
		r.Changes(rule("allow", "22"))
		expectPrecedence(r)
		expectGuard(r)

		// The rules are written just as ufw writes them.
		r.Changes(rule("limit", "2222"), rule("reject", "53/udp"), rule("deny", "any/udp,203.0.113.7"))
		r.Prints(`rules() { grep -h -e '^### tuple' -e '^-A .*-user-input' /etc/ufw/user*.rules; }
rules >/tmp/ours; { ufw allow 1; ufw delete allow 1; } >/dev/null; rules | diff /tmp/ours -`, "")
		r.ExpectStatus(r.Converge(rule("limit", "2222")), schemas.Unchanged)

		r.Prints("ufw prepend deny 8000:9999/tcp >/dev/null; knock near:8085", "dropped\n")
		r.Changes(rule("allow", "8085"))
		r.Prints("knock near:8085", "open\n")
		r.As("plain").Refuses(rule("allow", "80"), "set sudo = true")
	})
}

func TestFirewalldWithPackets(t *testing.T) {
	rig.OnVM(t, func(r rig.Rig) {
		r.Must(r.Host.WriteFile("/etc/firewalld/zones/public.xml", []byte(`<zone><port port="22" protocol="tcp"/></zone>`), 0o644))
		r.Prints(network+startFirewalld, "")
		expectPrecedence(r)
		expectGuard(r)
		r.Prints("firewall-cmd -q --reload; echo $(knock near:8081 near:8085 far:8085 far:8081)", "dropped open refused open\n")

		// The login is not of this zone, until that gets its address.
		r.Changes(rule("deny", "22@work"))
		r.Prints("firewall-cmd -q --zone home --add-source 10.0.2.0/24", "")
		r.Refuses(rule("deny", "22@home"), "the next login")
		r.Refuses(rule("allow", "80@nowhere"), "has no zone nowhere")
		r.Refuses(rule("limit", "80"), "has no limit")
	})
}

// These hosts have no iptables, so nothing reaches the kernel, which is not theirs.
func TestUfwThatHasNeverRun(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		r.Prints("! command -v iptables", "")
		r.Refuses(rule("allow", "80"), "has no ufw or firewalld")
		r.ExpectStatus(r.Converge(absent("80")), schemas.Unchanged)

		const empty = "*filter\n### RULES ###\n-A ufw-user-limit -j REJECT\nCOMMIT\n"
		r.Prints("mkdir -p /etc/ufw /etc/default; echo IPV6=no >/etc/default/ufw; ln -s /bin/false /usr/bin/ufw; printf '"+empty+"' >/etc/ufw/user.rules", "")
		r.Changes(rule("allow", "80"), rule("deny", "80,192.0.2.7"))
		r.Prints("grep -e -user-input /etc/ufw/user.rules", "-A ufw-user-input -p tcp --dport 80 -s 192.0.2.7 -j DROP\n-A ufw-user-input -p tcp --dport 80 -j ACCEPT\n")
		r.Refuses(rule("allow", "80,2001:db8::1"), "set IPV6=yes")
		r.Refuses(rule("allow", "80@public"), "has no firewalld")
		r.As("plain").Refuses(rule("allow", "81"), "set sudo = true")
		r.Changes(undo("80"), absent("80,192.0.2.7"))
		r.Prints("cat /etc/ufw/user.rules", empty)
	})
}

func TestTheLoginIsFoundBehindSudo(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		script := `[ -z "$SSH_CONNECTION" ] || exit 9; sh <<'END'` + "\n" + firewall.LoginScript + "\nEND"
		found := rig.Before[kinds.CommandState](r, r.Observe(kinds.Query{Command: kinds.Command{Command: field.Script(script)}}))
		connection, _, _ := strings.Cut(string(found.Stdout), "\n")
		if want := " " + strings.Replace(r.Host.Endpoint(), ":", " ", 1); !strings.HasSuffix(connection, want) {
			r.T.Fatalf("got %q, want it to end in %q", connection, want)
		}
	})
}
