package remote_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"testing/iotest"
	"unicode/utf8"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// large is too much to travel inside a request.
var large = allBytes(4000)

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func (s *site) holds(name, content string) {
	s.Helper()
	same(s, s.sh("sha256sum <%s", s.path(name)), digest(content)+"  -")
}

func (s *site) lists(names string) {
	s.Helper()
	same(s, s.sh("echo $(ls -A)"), names)
}

func inspects(s *site) {
	s.given(`printf hello >file; chmod 4750 file; touch -d '2020-01-01 00:00:00' file; : >empty
		mkdir -m 1777 dir; mkfifo pipe; head -c 100000 /dev/zero >big`)
	s.sh("chmod 4750 file")
	file := s.inspect("file", everything)
	same(s, fmt.Sprint(file.Type, " ", file.Mode, file.Size, file.ModTime.Unix(), file.Linked), "file 4750 5 1577836800 false")
	same(s, fmt.Sprint(file.UID, file.GID), s.sh("stat -c %s file", "%u %g"))
	same(s, file.Path+string(file.Content)+file.SHA256, s.path("file")+"hello"+digest("hello"))
	same(s, s.inspect("file", jobs.Want{ContentUpTo: 4}).Content == nil, true)
	same(s, s.inspect("empty", everything).Content != nil, true)
	same(s, s.inspect("dir", everything).Mode, 0o1777)
	same(s, s.inspect("dir/", everything).Type, schemas.Directory)
	same(s, s.inspect("pipe", everything).Type, schemas.Special)
	for _, name := range []string{"none", "none/below", "file/below"} {
		same(s, s.inspect(name, everything).Type, schemas.Missing)
	}
	big := s.inspect("big", jobs.Want{Digest: true})
	same(s, big.SHA256, digest(string(make([]byte, 100000))))
	same(s, big.Content == nil, true)

	kernel, err := s.job().Inspect(s.ctx(), "/proc/sys/kernel/ostype", everything)
	s.ok(err)
	same(s, string(kernel.Content), "Linux\n")
}

func followsLinks(s *site) {
	s.given(`mkdir -p a/b; ln -s a/b short; ln -s ../file a/b/up; ln -s short/up chain; ln -s "$PWD/a/later" dangling
		ln -s loop loop; ln -s a/b/ slashed; echo old >a/file`)
	for link, target := range map[string]string{"chain": "a/file", "dangling": "a/later"} {
		found := s.inspect(link, everything)
		same(s, found.Path, s.path(target))
		same(s, found.Linked, true)
		s.ok(s.write(link, text("new")))
		s.holds(target, "new")
		s.sh("test -L %s", link)
	}
	same(s, s.inspect("slashed", everything).Path, s.path("a/b"))
	_, err := s.job().Inspect(s.ctx(), s.path("loop"), everything)
	s.fails(err, schemas.CodeHost, "loop")
	same(s, s.sh("find . -name '.?*'"), "")
}

func neverMistakesDeniedForAbsent(s *site) {
	s.sh("mkdir -m 700 closed; mkdir -m 755 open; echo secret >closed/file; echo secret >file; chmod 600 file")
	same(s, s.inspect("file", jobs.Want{}).Size, 7)
	_, closed := s.job().Inspect(s.ctx(), s.path("closed/file"), jobs.Want{})
	_, unreadable := s.job().Inspect(s.ctx(), s.path("file"), jobs.Want{Digest: true})
	for _, err := range []error{closed, unreadable, s.write("open/new", text("new"))} {
		if s.actsAs() == "root" {
			s.ok(err)
		} else {
			s.fails(err, schemas.CodePermission, "permission denied")
		}
	}
}

func writes(s *site) {
	contents := []string{"", "-n no newline", allBytes(256), large}
	for i, content := range contents {
		name, next := fmt.Sprint(i), contents[(i+1)%len(contents)]
		s.ok(s.write(name, text(content)))
		s.holds(name, content)
		same(s, string(s.inspect(name, everything).Content) == content, true)
		s.ok(s.write(name, text(next)))
		s.holds(name, next)
	}
	// Without a lock, and with a second look by the same job.
	job := s.job()
	s.ok(job.WriteFile(s.ctx(), s.path("4"), text("unlocked")))
	after, err := job.Inspect(s.ctx(), s.path("4"), everything)
	s.ok(err)
	same(s, string(after.Content), "unlocked")
	s.lists("0 1 2 3 4")
}

func takesNamesLiterally(s *site) {
	for _, name := range []string{`-a b'c"$(touch x)\ * %s`, "line\nbreak\n", "файл\x81\xff", strings.Repeat("n", 255)} {
		if s.options.Flavor == lab.Current && !utf8.ValidString(name) {
			continue // No spec can hold such a name, and uutils take none.
		}
		s.given("mkdir %s; ln -s %s link", "./"+name, "./"+name+"/"+name)
		s.ok(s.write(name+"/"+name, text("first")))
		s.ok(s.write("link", text("second")))
		s.sh(`[ "$(cat %s)" = second ]; rm link %s; rmdir %s`, "./"+name+"/"+name, "./"+name+"/"+name, "./"+name)
		s.lists("")
	}
}

func keepsPermissions(s *site) {
	stat := func(name string) string { return s.sh("stat -c %s %s", "%a %u %g", name) }
	write := text("new")
	write.Mode = new(schemas.Mode(0o4440))
	owner := s.sh(`echo $(id -u %s) $(id -g %s)`, s.actsAs(), s.actsAs())
	if s.actsAs() == "root" {
		write.UID, write.GID, owner = new(int64(4321)), new(int64(4000000000)), "4321 4000000000"
	}
	s.ok(s.write("file", write))
	same(s, stat("file"), "4440 "+owner)
	for _, content := range []string{"small", large} {
		s.ok(s.write("file", text(content)))
		same(s, stat("file"), "4440 "+owner)
	}

	s.sh("echo old >theirs; chown careful:careful theirs; chmod 666 theirs")
	before := stat("theirs")
	if err := s.write("theirs", text("new")); s.actsAs() == "root" {
		s.ok(err)
	} else {
		s.fails(err, schemas.CodePermission, "not permitted")
	}
	same(s, stat("theirs"), before)

	if s.actsAs() == "root" {
		s.sh("mkdir shared; chgrp 777 shared; chmod 2775 shared")
		s.ok(s.write("shared/file", text("new")))
		same(s, s.inspect("shared/file", jobs.Want{}).GID, 777)
	}
}

func checksBeforeTheSwap(s *site) {
	s.given("printf old >app.conf; chmod 640 app.conf")
	veto := errors.New("veto")
	for _, verdict := range []error{veto, nil} {
		job := s.job()
		write := text("new")
		write.Check = func(ctx context.Context, staged string) error {
			output, err := job.Run(ctx, jobs.Command{Script: jobs.Script("cat %s; stat -c %s %s %s", staged, " %a", staged, path.Dir(staged))})
			s.ok(err)
			same(s, path.Base(staged)+" "+string(output.Stdout), "app.conf new 640\n 700\n")
			s.holds("app.conf", "old")
			return verdict
		}
		same(s, edit(s.ctx(), job, s.path("app.conf"), func(jobs.Entry) jobs.Write { return write }), verdict)
		s.lists("app.conf")
	}
	s.holds("app.conf", "new")
}

func abandonsBadContent(s *site) {
	s.given("printf old >file")
	broken := errors.New("broken")
	for _, content := range []string{"small", large} {
		write := text(content)
		write.Size++
		s.fails(s.write("file", write), schemas.CodeInvalid, "size")
		write.Content = io.MultiReader(strings.NewReader(content), iotest.ErrReader(broken))
		same(s, s.write("file", write), broken)
	}
	s.holds("file", "old")
	s.lists("file")
}

func noticesOutsideEdits(s *site) {
	for _, meddling := range []string{
		"printf one >file", "cp -p file was; printf two >file; touch -r was file; rm was", "chmod 604 file", "rm file",
	} {
		err := edit(s.ctx(), s.job(), s.path("file"), func(jobs.Entry) jobs.Write {
			s.given("eval %s", meddling)
			return text("mine")
		})
		s.fails(err, schemas.CodeConflict, "something else changed")
		same(s, s.sh("grep -rl mine . || :"), "")
	}
	s.lists("")
}

func writesBindMountsInPlace(s *site) {
	s.given("printf 'old and long' >source; : >mounted; mount -o bind source mounted")
	write := text("new")
	write.Mode = new(schemas.Mode(0o600))
	s.ok(s.write("mounted", write))
	s.holds("source", "new")
	same(s, s.inspect("source", jobs.Want{}).Mode, 0o600)
	s.lists("mounted source")
}

func survivesAFullDisk(s *site) {
	s.given(`mkdir disk; mount -t tmpfs -o size=16k,mode=755 tmpfs disk; printf old >disk/file
		: >mounted; mount -o bind disk/file mounted`)
	for _, name := range []string{"disk/new", "disk/file", "mounted"} {
		for _, content := range []string{allBytes(100), large} {
			s.fails(s.write(name, text(content)), schemas.CodeHost, "no space left")
			s.holds("disk/file", "old")
			same(s, s.sh("echo $(find . | sort)"), ". ./disk ./disk/file ./mounted")
		}
	}
}

func showsReadersWholeFiles(s *site) {
	write := func(content string) error {
		write := text(content)
		write.Mode = new(schemas.Mode(0o640))
		return s.write("file", write)
	}
	s.ok(write("small"))
	s.sh(`(until [ -e stop ]; do { stat -L -c %s /proc/self/fd/0; wc -c; } <file; done >seen; touch stopped) >/dev/null 2>&1 &`, "%a")
	for range 3 {
		s.ok(write(large))
		s.ok(write("small"))
	}
	s.eventually("stopped", "touch stop; ls stopped || :")
	same(s, s.sh("test -s seen; grep -vx -e 640 -e 5 -e %s seen || :", fmt.Sprint(len(large))), "")
}
