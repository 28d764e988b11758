package worker_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/worker"
)

func TestSharedWorker(t *testing.T) {
	t.Parallel()
	// Both accept the worker's key, so only its policy keeps it from the other.
	ours := labtest.Host(t, lab.Options{})
	other := labtest.Host(t, lab.Options{KeyFile: ours.KeyFile, SSHDConfig: []string{"PasswordAuthentication no"}})
	seen := filepath.Join(t.TempDir(), "seen")
	p := newPool(t, ours.KeyFile, ours.ClientConfig("web", ours.KeyFile)+other.ClientConfig("other.allowed", ours.KeyFile)+
		fmt.Sprintf("Host via\nHostName %s\nProxyJump deploy@%s\n", ours.Address, other.Endpoint())+
		fmt.Sprintf("Host proxied\nHostName %s\nProxyCommand false\n", other.Address)+
		fmt.Sprintf("Match exec \"echo %%n %%r >>%s\"\n", seen))
	config := worker.Config{Allow: []string{ours.Address + "/32", "*.allowed"}, SudoPassword: lab.Password, MaxJobs: 2}
	first := p.join(config)

	t.Run("access", func(t *testing.T) { limitsAccess(t, p, ours, other) })
	if names, _ := os.ReadFile(seen); !strings.Contains(string(names), "web") || strings.ContainsAny(string(names), ";/") {
		t.Errorf("Match exec saw %q", names)
	}
	t.Run("capacity", func(t *testing.T) { capsJobs(t, p.connect(), ours, other) })
	t.Run("warmth", func(t *testing.T) { staysWarmButFresh(t, p, ours) })
	if load := first.load(); load.Connections == 0 || load.Sessions == 0 {
		t.Errorf("got the load %+v", load)
	}
	first.drain()
	log := first.logged()
	forbidden := func(job worker.Summary) bool { return job.Code == schemas.CodeForbidden && job.Kind == "ping" }
	if strings.Count(log, `msg="job ended"`) != len(first.ended) || !slices.ContainsFunc(first.ended, forbidden) || first.lockWaits == 0 {
		t.Errorf("observed %+v and %d locks, and logged\n%s", first.ended, first.lockWaits, log)
	}
	if strings.Contains(log, lab.Password) || strings.Contains(log, "hush") || strings.Contains(log, "PRIVATE KEY") {
		t.Errorf("the log holds a secret:\n%s", log)
	}
	p.join(config)
	t.Run("host keys", func(t *testing.T) { sharesHostKeys(t, p, ours) })
}

func withSSH(to broker.Recipient, settings schemas.SSH) broker.Recipient {
	to.Access = &schemas.Access{SSH: settings}
	return to
}

func limitsAccess(t *testing.T, p *pool, ours, other *lab.Host) {
	r := p.connect()
	key, err := os.ReadFile(ours.KeyFile)
	must(t, err)
	sealed := schemas.SSH{Login: schemas.Login{PrivateKey: string(key)}}
	ping := func(to broker.Recipient) broker.Result { return r.one(observe(kinds.Ping{}, to)) }
	named := func(host string) broker.Recipient { return broker.Recipient{Target: schemas.Target{Host: host}} }
	at := func(target schemas.Target) broker.Recipient { return broker.Recipient{Target: target} }
	web := named("web")

	own, guest := ping(web), ping(withSSH(bare(other, "deploy"), sealed))
	expectStatus(t, own, schemas.Unchanged)
	expectStatus(t, guest, schemas.Unchanged)
	jumping := sealed
	jumping.Jump = []string{"deploy@" + other.Endpoint()}
	expectStatus(t, ping(withSSH(bare(ours, "deploy"), jumping)), schemas.Unchanged)

	const outside = "may not be used for "
	for what, c := range map[string]struct {
		to    broker.Recipient
		words string
	}{
		"local":             {local, "own machine"},
		"local by address":  {at(schemas.Target{Host: "web", Address: schemas.LocalHost}), "own machine"},
		"local by memory":   {at(schemas.Target{Host: "web", KnownOnly: true, Known: schemas.Machine{Address: schemas.LocalHost}}), "own machine"},
		"key file":          {withSSH(web, schemas.SSH{Login: schemas.Login{PrivateKeyFile: ours.KeyFile}}), "ssh.private_key_file names"},
		"fallback":          {withSSH(web, schemas.SSH{Fallbacks: []schemas.Login{{PrivateKeyFile: ours.KeyFile}}}), "ssh.private_key_file names"},
		"certificate":       {withSSH(web, schemas.SSH{Login: schemas.Login{Certificate: ours.KeyFile}}), "ssh.certificate names"},
		"configuration":     {withSSH(web, schemas.SSH{ConfigFile: ours.KeyFile}), "ssh.config_file names"},
		"known hosts":       {withSSH(web, schemas.SSH{KnownHostsFile: ours.KeyFile}), "ssh.known_hosts_file names"},
		"odd name":          {named("a;b"), "no such host name"},
		"odd user":          {named("a/b@web"), "no such user name"},
		"a warm connection": {bare(other, "deploy"), outside + other.Address},
		"alias":             {named("other.allowed"), outside + other.Address},
		"address":           {at(schemas.Target{Host: "web", Address: other.Endpoint()}), outside + other.Address},
		"memory":            {at(schemas.Target{Host: "web", KnownOnly: true, Known: guest.Machine}), outside + other.Address},
		"memory and proxy":  {at(schemas.Target{Host: "proxied", KnownOnly: true, Known: own.Machine}), outside + other.Address},
		"jump":              {withSSH(web, schemas.SSH{Jump: jumping.Jump}), outside + other.Address},
		"ProxyJump":         {named("via"), outside + other.Address},
	} {
		expectRefusal(t, what, ping(c.to), schemas.CodeForbidden, c.words)
	}
	// The host would take the worker's key.
	wrong := schemas.SSH{Login: schemas.Login{Password: "hush", Agent: new(true)}}
	expectRefusal(t, "a wrong password", ping(withSSH(bare(other, "deploy"), wrong)), schemas.CodeLogin, "refused the login")

	asRoot := func(to broker.Recipient) broker.Result {
		to.Target.Sudo = true
		return r.one(converge(kinds.File{Path: "/etc/motd", Content: new(field.Content("hush"))}, to))
	}
	expectStatus(t, asRoot(bare(ours, "careful")), schemas.Changed)
	expectRefusal(t, "sudo", asRoot(withSSH(bare(other, "careful"), sealed)), schemas.CodeSudo, "wants a password")
}

func capsJobs(t *testing.T, r *rig, host, dead *lab.Host) {
	on(t, host, "install -m 666 /dev/null /srv/steps")
	// The second line makes sure that two do run at once.
	command := kinds.Command{Dir: "/srv", Command: `echo 1 >>steps
		until [ "$(wc -l <steps)" -ge 2 ]; do sleep 0.05; done; sleep 0.2; echo -1 >>steps`}
	deploy, plain := bare(host, "deploy"), bare(host, "plain")
	must(t, dead.StopSSHD())
	awaited := withSSH(bare(dead, "deploy"), schemas.SSH{Login: schemas.Login{Password: "hush"}})
	awaited.Target.AwaitBoot = true
	ctx, cancel := context.WithCancel(t.Context())
	results := r.start(ctx, converge(command, awaited, awaited, deploy, plain, deploy, plain, deploy))
	for range 5 {
		expectStatus(t, <-results, schemas.Changed)
	}
	cancel()
	for result := range results {
		expectFailure(t, result, schemas.CodeCanceled)
	}
	if most := on(t, host, `awk '(now += $1) > most { most = now } END { print most }' /srv/steps`); most != "2" {
		t.Errorf("%s jobs ran at once", most)
	}
}

func staysWarmButFresh(t *testing.T, p *pool, host *lab.Host) {
	earlier, later := p.connect(), p.connect()
	file := kinds.File{Path: "/etc/owned", Content: new(field.Content("")), Ownership: kinds.Ownership{Owner: "games"}}
	web := broker.Recipient{Target: schemas.Target{Host: "web", Sudo: true}}
	root := observe(kinds.Ping{}, bare(host, "root"))

	on(t, host, "mv /root/.ssh /root/away")
	expectFailure(t, earlier.one(root), schemas.CodeLogin)
	expectStatus(t, earlier.one(converge(file, web)), schemas.Changed)
	on(t, host, "mv /root/away /root/.ssh; sed -i 's/^games:x:5:/games:x:555:/' /etc/passwd")
	logins := strings.Count(host.SSHDLog(), "Accepted")
	expectFailure(t, earlier.one(root), schemas.CodeLogin)

	expectStatus(t, later.one(converge(file, web)), schemas.Changed)
	if now := strings.Count(host.SSHDLog(), "Accepted"); now != logins {
		t.Errorf("a later run logged in %d times", now-logins)
	}
	expectStatus(t, later.one(root), schemas.Unchanged)
}

func sharesHostKeys(t *testing.T, p *pool, host *lab.Host) {
	knownHosts := filepath.Join(p.dir, "known_hosts")
	if _, err := os.Stat(knownHosts); err == nil {
		t.Error("a shared worker wrote to its known_hosts")
	}
	must(t, host.Rebuild(t.Context()))
	r := p.connect()
	ping := func(user, instance string, settings schemas.SSH) broker.Result {
		to := withSSH(bare(host, user), settings)
		to.Target.InstanceID = instance
		return r.one(observe(kinds.Ping{}, to))
	}
	strict := schemas.SSH{HostKeyPolicy: schemas.Strict}
	expectRefusal(t, "a changed key", ping("deploy", "", schemas.SSH{}), schemas.CodeHostKey, "a new instance_id in inventory, or set ssh.host_key")
	expectStatus(t, ping("deploy", "", schemas.SSH{HostKey: host.HostKey}), schemas.Unchanged)
	expectRefusal(t, "an unknown key", ping("deploy", "second", strict), schemas.CodeHostKey, "strict")
	expectStatus(t, ping("deploy", "second", schemas.SSH{}), schemas.Unchanged)
	must(t, os.WriteFile(knownHosts, fmt.Appendf(nil, "[%s]:%d %s\n", host.Address, host.Port, host.HostKey), 0o600))
	expectStatus(t, ping("plain", "", strict), schemas.Unchanged)
}
