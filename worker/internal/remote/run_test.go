package remote_test

import (
	"context"
	"errors"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

func allBytes(repeats int) string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return strings.Repeat(string(all), repeats)
}

func knowsItsLogin(s *site) {
	login, err := s.job().Login(s.ctx())
	s.ok(err)
	same(s, login.User, s.actsAs())
	same(s, login.UID == 0, s.actsAs() == "root")
	s.ok(s.write("new", text("")))
	same(s, s.inspect("new", jobs.Want{}).Mode, 0o666&^login.Umask)
}

func answersQueries(s *site) {
	for _, c := range []struct {
		script, stdout string
		code           int
	}{
		{`printf %s "$LC_ALL"; cd /tmp; left=over; exit 3`, "C", 3},
		{`printf %s "$left$PWD"; cat`, "/", 0},
		{`echo 'unfinished`, "", 2},
		{`printf '\036\000\377'`, "\x1e\x00\xff", 0},
	} {
		output, err := s.job().Query(s.ctx(), c.script)
		s.ok(err)
		same(s, string(output.Stdout), c.stdout)
		same(s, output.ExitCode, c.code)
	}
}

func sharesLookups(s *site) {
	lookup := func() string {
		printed, err := jobs.Must(s.ctx(), s.job().Lookup, "count", jobs.Script("cd %s; printf x >>asked; cat asked", s.dir))
		s.ok(err)
		return printed
	}
	s.run(jobs.Command{Script: ":"})
	same(s, lookup()+lookup(), "xx")
	s.run(jobs.Command{Script: ":"})
	same(s, lookup(), "xx")
}

func runsCommands(s *site) {
	const value = "it's \"$(a)\" `b` \\ ü\n"
	teed := map[schemas.Stream]string{}
	output := s.run(jobs.Command{
		Script: `echo ran >>count; cat; printf %s "$VALUE" >&2; exit 255`,
		Env:    map[string]string{"VALUE": value}, Stdin: []byte(allBytes(300)), Dir: s.dir,
		Tee: func(stream schemas.Stream, data []byte) { teed[stream] += string(data) },
	})
	same(s, output.ExitCode, 255)
	same(s, string(output.Stdout) == allBytes(300) && teed[schemas.Stdout] == allBytes(300), true)
	same(s, string(output.Stderr), value)
	same(s, teed[schemas.Stderr], value)
	same(s, s.sh("cat count"), "ran")

	same(s, s.run(jobs.Command{Script: "kill -9 $$"}).ExitCode, 137)
	same(s, s.run(jobs.Command{Script: "kill 0"}).ExitCode, 143)
	same(s, s.run(jobs.Command{Script: "true", Stdin: []byte(allBytes(300))}).ExitCode, 0)
	_, err := s.job().Run(s.ctx(), jobs.Command{Script: "true", Dir: s.path("nowhere")})
	s.fails(err, schemas.CodeNotFound, "does not exist")
}

func runsAsAnotherUser(s *site) {
	output, err := s.job().Run(s.ctx(), jobs.Command{
		Script: `echo $(id -un) $HOME $PWD $A; cat`, User: "careful",
		Env: map[string]string{"A": "a"}, Stdin: []byte("in"),
	})
	if s.actsAs() != "root" {
		s.fails(err, schemas.CodePermission, "cannot act as careful")
		return
	}
	s.ok(err)
	same(s, string(output.Stdout), "careful /home/careful /home/careful a\nin")
}

func truncatesOutput(s *site) {
	output := s.run(jobs.Command{Script: "head -c 5000000 /dev/zero; exit 4"})
	same(s, len(output.Stdout), schemas.MaxOutput)
	same(s, output.Truncated, true)
	same(s, output.ExitCode, 4)
}

// interrupt runs a script and cancels it once it prints.
func (s *site) interrupt(command jobs.Command) jobs.Output {
	s.Helper()
	ctx, cancel := context.WithCancel(s.ctx())
	defer cancel()
	command.Dir, command.Tee = s.dir, func(schemas.Stream, []byte) { cancel() }
	output, err := s.job().Run(ctx, command)
	same(s, errors.Is(err, context.Canceled), true)
	return output
}

// living prints those of the processes in the file "pids" that still run.
const living = `for pid in $(cat pids); do if grep -qs '^State:.[^Z]' /proc/$pid/status; then echo $pid; fi; done`

func stopsChildren(s *site) {
	output := s.interrupt(jobs.Command{Script: `sleep 600 & echo $$ $! >pids; echo started; wait`})
	same(s, string(output.Stdout), "started\n")
	same(s, s.sh(living), "")
}

func sparesDaemons(s *site) {
	output := s.run(jobs.Command{Dir: s.dir, Script: `(until [ -e go ]; do sleep 0.05; done; echo a; sleep 0.05; echo b; echo alive >said) &
		echo started`})
	same(s, string(output.Stdout), "started\n")
	s.run(jobs.Command{Script: "touch go", Dir: s.dir})
	s.eventually("alive", "cat said || :")
}

func letsTransactionsFinish(s *site) {
	s.interrupt(jobs.Command{Finish: true, Script: `echo started; until [ -e go ]; do sleep 0.05; done; echo a; sleep 0.05; echo b; echo done >said`})
	s.run(jobs.Command{Script: "touch go", Dir: s.dir})
	s.eventually("done", "cat said || :")
}
