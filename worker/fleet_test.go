package worker_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/swarm"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// It is not parallel, since it lowers a limit of the whole process and counts its files.
func TestOpenFilesAreBoundedHoweverManyHosts(t *testing.T) {
	const hosts, fileLimit, connections = 400, 128, 128 / 2
	simulated, fleet := simulate(t, hosts)

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	r := func() *rig {
		// The worker reads the limit as it starts. Afterwards the hosts need files in this process too.
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: fileLimit, Max: limit.Max}))
		defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
		r := newRig(t)
		expectStatus(t, r.one(observe(kinds.Ping{}, local)), schemas.Unchanged)
		return r
	}()

	before, most := openFiles(t), 0
	first := converge(kinds.File{Path: swarm.Dir + "/a", Content: new(field.Content("first"))}, fleet...)
	second := converge(kinds.File{Path: swarm.Dir + "/b", Content: new(field.Content("second"))}, fleet...)
	for result := range r.start(t.Context(), first, second) {
		expectStatus(t, result, schemas.Changed)
		most = max(most, openFiles(t)-before)
	}
	// Both ends of a connection count here, and the host's may close late.
	if most < connections || most > 4*connections {
		t.Errorf("%d hosts took %d open files, want about %d", hosts, most, 2*connections)
	}
	for _, host := range simulated.Hosts {
		if got, want := fmt.Sprint(host.Files()), "map[/srv/a:first /srv/b:second]"; got != want {
			t.Fatalf("%s holds %s, want %s", host.Address, got, want)
		}
	}
}

func simulate(t *testing.T, hosts int) (simulated *swarm.Swarm, fleet []broker.Recipient) {
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	simulated, err = swarm.Start(hosts, signer.PublicKey())
	must(t, err)
	t.Cleanup(simulated.Close)

	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	keyFile, knownHosts := filepath.Join(t.TempDir(), "key"), filepath.Join(t.TempDir(), "known_hosts")
	must(t, os.WriteFile(keyFile, pem.EncodeToMemory(block), 0o600))
	must(t, os.WriteFile(knownHosts, []byte(simulated.KnownHosts()), 0o600))
	access := &schemas.Access{SSH: schemas.SSH{
		Login: schemas.Login{PrivateKeyFile: keyFile, Agent: new(false)}, ConfigFile: os.DevNull, KnownHostsFile: knownHosts,
	}}
	for _, host := range simulated.Hosts {
		target := schemas.Target{Host: "root@" + netip.AddrPortFrom(host.Address, simulated.Port).String()}
		fleet = append(fleet, broker.Recipient{Target: target, Access: access})
	}
	return simulated, fleet
}

func openFiles(t *testing.T) int {
	open, err := os.ReadDir("/dev/fd")
	must(t, err)
	return len(open)
}

// BenchmarkFleet is an apply and a plan of 20 files on 50 hosts through sudo, logins included, without Terraform.
func BenchmarkFleet(b *testing.B) {
	var fleet []broker.Recipient
	for range 50 {
		to := recipient(b, labtest.Host(b, lab.Options{}), "deploy")
		to.Target.Sudo = true
		fleet = append(fleet, to)
	}
	run := func(b *testing.B, action schemas.Action, want schemas.Status, name, version int) {
		b.StopTimer()
		r, before := newRig(b), liveMemory()
		b.StartTimer()
		var resources sync.WaitGroup
		for first := range 10 {
			resources.Go(func() {
				for i := first; i < 20; i += 10 {
					spec := kinds.File{Path: field.FilePath(fmt.Sprint("/srv/", name, "-", i)), Content: new(field.Content(fmt.Sprintf("%200d", version)))}
					spec.Mode = "0640"
					for result := range r.start(b.Context(), broker.Request{Action: action, Spec: spec, Recipients: fleet}) {
						if result.Status != want {
							b.Errorf("got %s (%+v)", result.Status, result.Failure)
						}
					}
				}
			})
		}
		resources.Wait()
		b.StopTimer()
		connected := liveMemory()
		r.stopWorker()
		b.ReportMetric(float64(connected-max(before, liveMemory()))/1024/float64(len(fleet)), "KiB/host")
		b.StartTimer()
	}
	run(b, schemas.Converge, schemas.Changed, 0, 0)
	round := 0
	b.Run("plan", func(b *testing.B) {
		for b.Loop() {
			run(b, schemas.Observe, schemas.Unchanged, 0, 0)
		}
	})
	b.Run("create", func(b *testing.B) {
		for b.Loop() {
			round++
			run(b, schemas.Converge, schemas.Changed, round, 0)
		}
	})
	b.Run("replace", func(b *testing.B) {
		for b.Loop() {
			round++
			run(b, schemas.Converge, schemas.Changed, 0, round)
		}
	})
}

func liveMemory() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}
