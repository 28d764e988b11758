package remote_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote"
)

var asRoot = way{user: "deploy", sudo: true}

// locked returns a job that has the lock of a name itself.
func (s *site) locked(name string) *remote.Host {
	host := s.job()
	unlock, err := host.LockLinks(s.ctx(), []string{s.path(name)})
	s.ok(err)
	s.Cleanup(unlock)
	return host
}

// programs counts the processes that the host starts during work.
func (s *site) programs(work func()) int {
	last := func() int {
		id, err := strconv.Atoi(s.sh("echo $$"))
		s.ok(err)
		return id
	}
	before := last()
	work()
	return last() - before - 1
}

// nodeChanges are by the name that they change, which nodeFixture makes.
func nodeChanges(s *site) map[string]func(*remote.Host, string) (jobs.Output, error) {
	private := jobs.Permissions{Mode: new(schemas.Mode(0o750)), UID: new(int64(1)), GID: new(int64(2))}
	writeLink := func(h *remote.Host, at string) (jobs.Output, error) { return h.WriteLink(s.ctx(), at, "-new one") }
	return map[string]func(*remote.Host, string) (jobs.Output, error){
		"file":    func(h *remote.Host, at string) (jobs.Output, error) { return h.Remove(s.ctx(), at) },
		"dir":     func(h *remote.Host, at string) (jobs.Output, error) { return h.RemoveDir(s.ctx(), at) },
		"new-dir": func(h *remote.Host, at string) (jobs.Output, error) { return h.MakeDir(s.ctx(), at, private) },
		"mode": func(h *remote.Host, at string) (jobs.Output, error) {
			return h.SetPermissions(s.ctx(), at, private, 0o644)
		},
		"old-link": func(h *remote.Host, at string) (jobs.Output, error) { return h.RemoveLink(s.ctx(), at) },
		"link":     writeLink, "new-link": writeLink,
	}
}

const (
	nodeFixture = "touch file mode; mkdir dir; ln -s dir link; ln -s file old-link"
	nodeListing = `find . -mindepth 1 -printf '%%P %%y %%m %%U:%%G %%l\n' | sort`
)

func TestPlainChangesStartNoProgram(t *testing.T) {
	t.Parallel()
	s := newSite(t, asRoot)
	s.sh(nodeFixture)
	s.inspect("file", everything)
	same(t, s.programs(func() {
		for name, change := range nodeChanges(s) {
			host := s.locked(name)
			output, err := change(host, s.path(name))
			s.ok(jobs.Changed(name, output, err))
			host.Unlock()
		}
	}), 0)
	same(t, s.sh(nodeListing), "link l 777 0:0 -new one\nmode f 750 1:2 \nnew-dir d 750 1:2 \nnew-link l 777 0:0 -new one")
}

func TestPlainChangesFailWithoutTheirLock(t *testing.T) {
	t.Parallel()
	s := newSite(t, asRoot)
	s.sh(nodeFixture)
	before := s.sh(nodeListing)
	for name, change := range nodeChanges(s) {
		host := s.locked(name)
		s.sh("rm -r %s", "."+name+schemas.LockSuffix)
		_, err := change(host, s.path(name))
		s.fails(err, schemas.CodeConflict, "took over the lock")
		same(t, s.sh(nodeListing), before)
	}
}

func TestPlainChangesSpareWhatIsOfAnotherType(t *testing.T) {
	t.Parallel()
	s := newSite(t, asRoot)
	s.sh("mkdir -p file/inside dir/inside; touch link old-link new-dir")
	before, changes := s.sh(nodeListing), nodeChanges(s)
	for _, name := range []string{"file", "dir", "link", "old-link", "new-dir"} {
		host := s.locked(name)
		if output, err := changes[name](host, s.path(name)); err != nil || output.ExitCode == 0 {
			t.Errorf("%s: got %v and exit code %d", name, err, output.ExitCode)
		}
		host.Unlock()
		same(t, s.sh(nodeListing), before)
	}
}

func TestFilesReplacedTogetherKeepTheirAttributes(t *testing.T) {
	for name, setup := range map[string]string{"with setfacl": "", "without": "mv /usr/bin/setfacl /usr/bin/setfacl.real"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, asRoot)
			const files = 12
			s.sh(`for n in $(seq 12); do echo old >$n; done; chown 1:2 1; chmod 4750 1; chmod 400 2
setfacl -m u:daemon:r 3; setfattr -n user.note -v kept 4; setfacl -dm u:bin:rwx .; eval %s`, setup)
			const attributes = `stat -c '%%n %%a %%u:%%g' *; getfacl -p *; getfattr -d *; ls -A`
			before := s.sh(attributes)
			s.locked("../another")
			s.ok(s.write("5", text("warm")))

			programs := s.programs(func() {
				var writes errgroup.Group
				for n := range files {
					writes.Go(func() error { return s.write(fmt.Sprint(n+1), text("new\n")) })
				}
				s.ok(writes.Wait())
			})
			if programs > 3*files {
				t.Errorf("%d files took %d programs", files, programs)
			}
			same(t, s.sh(attributes), before)
			same(t, s.sh("cat *")+"\n", strings.Repeat("new\n", files))
		})
	}
}

// The edit comes between the last check and the rename, which a slow link holds apart.
func TestAnEditJustBeforeTheRenameIsNotLost(t *testing.T) {
	t.Parallel()
	s := newSite(t, asRoot)
	endpoint, err := s.lab.SlowLink(s.ctx(), 300*time.Millisecond)
	s.ok(err)
	s.machine = remote.OverSSH(s.dial(endpoint), 0)
	t.Cleanup(s.machine.Close)
	s.locked("../another")
	s.sh("echo old >conf")

	var editing errgroup.Group
	editing.Go(func() error {
		_, err := s.lab.Run(jobs.Script(`cd %s; timeout 30 sh -c 'until [ -s .conf.tfsystem-lock/job-*/conf ]; do sleep 0.02; done'
sleep 0.02; echo theirs >>conf`, s.dir))
		return err
	})
	err = s.write("conf", text("ours\n"))
	s.ok(editing.Wait())
	if err == nil { // The machine was too busy to make the edit in time.
		same(t, s.sh("cat conf"), "ours\ntheirs")
		return
	}
	s.fails(err, schemas.CodeConflict, "something else changed")
	same(t, s.sh("cat conf; ls -A"), "old\ntheirs\nconf")
}

func TestAnUnlockDuringASlowHeartbeatSparesTheSession(t *testing.T) {
	t.Parallel()
	s := newSite(t, asRoot)
	host, server := s.locked("file"), s.sh("pgrep -x sftp-server")
	s.sh("kill -STOP %s", server)
	time.Sleep(2300 * time.Millisecond) // A heartbeat is now waiting for its answer.
	time.AfterFunc(1500*time.Millisecond, func() { _, _ = s.lab.Run("kill -CONT " + server) })
	host.Unlock()
	s.inspect("file", everything)
	same(t, s.sh("pgrep -x sftp-server; ls -A"), server)
}
