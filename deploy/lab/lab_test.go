package lab_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
)

var flavors = map[string]lab.Flavor{"debian": lab.Debian, "busybox": lab.BusyBox, "systemd": lab.Systemd, "rootless": lab.Rootless}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(t *testing.T, h *lab.Host, user string, auth ...ssh.AuthMethod) (*ssh.Client, error) {
	t.Helper()
	if auth == nil {
		key, err := os.ReadFile(h.KeyFile)
		check(t, err)
		signer, err := ssh.ParsePrivateKey(key)
		check(t, err)
		auth = append(auth, ssh.PublicKeys(signer))
	}
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(h.HostKey))
	check(t, err)
	client, err := ssh.Dial("tcp", h.Endpoint(), &ssh.ClientConfig{User: user, Auth: auth, HostKeyCallback: ssh.FixedHostKey(hostKey)})
	if err == nil {
		t.Cleanup(func() { client.Close() })
	}
	return client, err
}

func login(t *testing.T, h *lab.Host, user string, auth ...ssh.AuthMethod) *ssh.Client {
	t.Helper()
	client, err := dial(t, h, user, auth...)
	if err != nil {
		t.Fatalf("%v\n%s", err, h.SSHDLog())
	}
	return client
}

func expect(t *testing.T, client *ssh.Client, command, want string) {
	t.Helper()
	session, err := client.NewSession()
	check(t, err)
	defer session.Close()
	if got, err := session.CombinedOutput(command); err != nil || strings.TrimSpace(string(got)) != want {
		t.Errorf("%s: got %q, %v; want %q", command, got, err, want)
	}
}

func eachFlavor(t *testing.T, test func(*testing.T, lab.Flavor)) {
	for name, flavor := range flavors {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, flavor)
		})
	}
}

func TestAccountsAndDevices(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor lab.Flavor) {
		h := labtest.Host(t, lab.Options{Flavor: flavor})
		client := login(t, h, h.User)
		if flavor == lab.Rootless {
			expect(t, client, "echo $HOME", h.Root)
			return
		}
		expect(t, client, "sudo -n id -u; hostname", "0\n"+h.Name)
		expect(t, login(t, h, "careful", ssh.Password(lab.Password)),
			"! sudo -n true 2>/dev/null && echo "+lab.Password+" | sudo -S -p '' id -u", "0")
		expect(t, login(t, h, "plain"), "! sudo -n true 2>/dev/null && touch ~/mine && id -un", "plain")
		expect(t, login(t, h, "root"), "echo a | cat /dev/stdin; echo b | cat /dev/fd/0; mount -t tmpfs tmpfs /mnt; grep -q ' /proc/sys proc ro' /proc/mounts", "a\nb")

		session, err := client.NewSession()
		check(t, err)
		check(t, session.RequestPty("dumb", 24, 80, nil))
		check(t, session.Run("test -t 0"))

		switch flavor {
		case lab.BusyBox:
			expect(t, client, "! command -v getent && ! command -v bash && basename $(readlink -f /bin/sh)", "busybox")
		case lab.Systemd:
			expect(t, client, "sudo systemctl is-active cron", "active")
		}
	})
}

func TestStopDropAndRebuild(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor lab.Flavor) {
		h := labtest.Host(t, lab.Options{Flavor: flavor, Stopped: true})
		for range 2 {
			if _, err := dial(t, h, h.User); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Fatalf("dialling a stopped host: %v", err)
			}
			check(t, h.StartSSHD())
			for _, disrupt := range []func() error{h.DropConnections, h.StopSSHD} {
				client := login(t, h, h.User)
				expect(t, client, "echo up", "up")
				check(t, disrupt())
				if _, err := client.NewSession(); err == nil {
					t.Fatal("the connection survived")
				}
			}
		}
		if log := h.SSHDLog(); !strings.Contains(log, h.User) {
			t.Errorf("no login in the log:\n%s", log)
		}

		oldKey := h.HostKey
		check(t, os.WriteFile(filepath.Join(h.Root, "trace"), nil, 0o644))
		_, err := h.Run("test -e trace")
		check(t, err)
		check(t, h.Rebuild(t.Context()))
		if _, err := h.Run("test -e trace"); err == nil || h.HostKey == oldKey {
			t.Error("the disk or the key survived Rebuild")
		}
		login(t, h, h.User)
	})
}

func TestShare(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor lab.Flavor) {
		h, dir := labtest.Host(t, lab.Options{Flavor: flavor, Stopped: true}), t.TempDir()
		check(t, os.Chmod(dir, 0o777))
		check(t, h.Share(dir))
		check(t, h.Command(t.Context(), "plain", "sh", "-c", `id -un >"$0/who"`, dir).Run())
		want := "plain\n"
		if flavor == lab.Rootless {
			want = h.User + "\n"
		}
		if got, err := os.ReadFile(filepath.Join(dir, "who")); string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestOpenSSHSettings(t *testing.T) {
	for mode, program := range map[lab.SFTP]string{lab.SFTPExternal: "0", lab.SFTPInternal: "0", lab.SFTPNone: "1"} {
		h := labtest.Host(t, lab.Options{SFTP: mode, MaxSessions: 1, SSHDConfig: []string{"SetEnv A=all", "Match User plain", "SetEnv A=plain"}})
		expect(t, login(t, h, "root"), "test -x /usr/lib/openssh/sftp-server; echo $? $A", program+" all")
		expect(t, login(t, h, "plain"), "echo $A", "plain")
		client := login(t, h, h.User)
		if _, err := sftp.NewClient(client); (err != nil) != (mode == lab.SFTPNone) {
			t.Errorf("SFTP mode %d: %v", mode, err)
		}
		if _, err := client.NewSession(); err == nil && mode != lab.SFTPNone {
			t.Error("a second session opened")
		}
	}
}

func TestHostsEndWithTheirOwner(t *testing.T) {
	const variable = "LAB_TEST_OWNER"
	if os.Getenv(variable) != "" {
		for _, flavor := range flavors {
			labtest.Host(t, lab.Options{Flavor: flavor})
		}
		fmt.Println("started")
		time.Sleep(time.Minute)
		return
	}
	labtest.RequireRoot(t)
	owner := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), variable+"=1", "TMPDIR="+t.TempDir())
	output, err := owner.StdoutPipe()
	check(t, err)
	check(t, owner.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	processes := lab.Descendants(owner.Process.Pid)
	check(t, owner.Process.Kill())
	_ = owner.Wait()
	if line != "started\n" || len(processes) < len(flavors) {
		t.Fatalf("the owner printed %q and had %d processes", line, len(processes))
	}
	deadline := time.Now().Add(time.Minute)
	for _, p := range processes {
		for running(p) {
			if time.Now().After(deadline) {
				t.Fatalf("%s outlived its owner", p.Name)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func running(p lab.Process) bool {
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", p.PID))
	return err == nil
}

func BenchmarkStart250Hosts(b *testing.B) {
	labtest.RequireRoot(b)
	for b.Loop() {
		var group errgroup.Group
		group.SetLimit(8)
		hosts := make([]*lab.Host, 250)
		for i := range hosts {
			group.Go(func() (err error) {
				hosts[i], err = lab.Start(b.Context(), lab.Options{})
				return err
			})
		}
		check(b, group.Wait())
		b.StopTimer()
		for _, h := range hosts {
			check(b, h.Close())
		}
		b.StartTimer()
	}
}
