package main

import (
	"context"
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	ansibleConfig = `[defaults]
inventory = inventory
forks = 50
# Fifty logins on a few cores can pass the default of 10 s.
timeout = 120
display_ok_hosts = false
strategy = mitogen_linear
strategy_plugins = %s/plugins/strategy
interpreter_python = /usr/bin/python3
remote_user = %s
private_key_file = %s

[ssh_connection]
pipelining = true
ssh_common_args = -F /dev/null -o UserKnownHostsFile=known_hosts
`
	play = "- hosts: all\n  become: true\n  gather_facts: false\n"

	describeMitogen = `import ansible.release, ansible_mitogen, mitogen
print("ansible-core", ansible.release.__version__, "with Mitogen %d.%d.%d" % mitogen.__version__[:3])
print(ansible_mitogen.__path__[0])`
)

var failedTask = regexp.MustCompile(`\n(fatal|failed): .*`)

// findMitogen returns the folder of ansible_mitogen, which must be in the environment of ansible-playbook.
func findMitogen(ctx context.Context) (string, error) {
	program, err := exec.LookPath("ansible-playbook")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return "", err
	}
	text, err := output(exec.CommandContext(ctx, filepath.Join(filepath.Dir(program), "python3"), "-c", describeMitogen))
	if err != nil {
		return "", err
	}
	versions, dir, _ := strings.Cut(strings.TrimSpace(text), "\n")
	log.Print(versions)
	return dir, nil
}

type playbook struct {
	dir   string
	hosts int
}

// newPlaybook takes the rest of a play, indented.
func (r *rig) newPlaybook(hosts roster, body string) (*playbook, error) {
	dir, err := r.folder(map[string]string{
		"ansible.cfg":  fmt.Sprintf(ansibleConfig, r.mitogen, hosts.user, hosts.keyFile),
		"inventory":    strings.Join(hosts.endpoints, "\n"),
		"known_hosts":  hosts.knownHosts,
		"playbook.yml": play + body,
	})
	return &playbook{dir, len(hosts.endpoints)}, err
}

func (p *playbook) change(ctx context.Context) error { return p.run(ctx, 0) }

func (p *playbook) findNoChange(ctx context.Context) error { return p.run(ctx, p.hosts) }

func (p *playbook) run(ctx context.Context, wantUnchanged int) error {
	cmd := commandIn(ctx, p.dir, "ansible-playbook", "playbook.yml")
	text, err := output(cmd)
	if err != nil {
		// The recap, a line for each host, pushes the cause out of the error.
		return fmt.Errorf("%w%s", err, strings.Join(failedTask.FindAllString(text, 3), ""))
	}
	if unchanged := strings.Count(text, " changed=0 "); unchanged != wantUnchanged {
		return fmt.Errorf("%d hosts were unchanged, not %d:\n%s", unchanged, wantUnchanged, text)
	}
	return nil
}
