package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// judgeFiles looks before the next round can repair a write that was lost.
func (t *trial) judgeFiles(a *apply) {
	for _, h := range a.module.hosts {
		for _, name := range a.files {
			round, err := readRound(filepath.Join(h.Root, filesDir, name))
			t.verdict.expect(noJobLost, round == a.round, "%s: %s was acknowledged in round %d, but is of round %d (%v)", h, name, a.round, round, err)
		}
	}
}

// An account is what Terraform said of one host, in all applies.
type account struct {
	lines, commands []string
	reports         map[report]bool
}

func (t *trial) accountOf(h *host) account {
	said := account{reports: map[report]bool{}}
	for _, a := range t.applies {
		for _, target := range a.module.hosts {
			if target == h {
				said.lines, said.commands = append(said.lines, a.lines...), append(said.commands, a.commands...)
			}
		}
		for _, r := range a.reports {
			if r.host == h {
				said.reports[r] = true
			}
		}
	}
	return said
}

func (t *trial) judgeHosts() error {
	for _, h := range t.site.allHosts() {
		lines, linesErr := h.ReadFile(linesFile)
		commands, err := h.ReadFile(commandsLog)
		if err := errors.Join(linesErr, err); err != nil {
			return err
		}
		said := t.accountOf(h)
		t.verdict.judgeLines(h, string(lines), said)
		t.verdict.judgeCommands(h, string(commands), said)
	}
	for _, h := range t.site.hosts {
		// sshd logs each session that it refuses. Where the limit is learnt, judgeQueue sees to it that no job failed of one.
		refusals := strings.Count(h.SSHDLog(), "no more sessions")
		if h.told {
			t.verdict.expect(withinMaxSessions, refusals == 0, "%s refused %d sessions", h, refusals)
		}
		t.log.Printf("%s: MaxSessions %d (max_sessions set: %t), %d logins, %d sessions refused", h, h.most, h.told, strings.Count(h.SSHDLog(), "Accepted publickey"), refusals)
	}
	return nil
}

func (v *verdict) judgeLines(h *host, file string, said account) {
	copies := tally(strings.Split(file, "\n"))
	for _, line := range said.lines {
		v.expect(noLineLost, copies[line] == 1, "%s has the line %s %d times", h, line, copies[line])
	}
}

// judgeCommands reads the log that module.tf's commands keep. Their process id makes each run's output and exit code its own.
func (v *verdict) judgeCommands(h *host, log string, said account) {
	starts, genuine := map[string]int{}, map[string][]report{}
	for line := range strings.Lines(log) {
		var step, token string
		var pid int
		if _, err := fmt.Sscan(line, &step, &token, &pid); err == nil && step == "end" {
			genuine[token] = append(genuine[token], report{h, token + " " + strconv.Itoa(pid) + "\n", fmt.Sprintln("error", pid), pid % 7})
		} else {
			starts[token]++
		}
	}
	for token, count := range starts {
		v.expect(noCommandTwice, count == 1, "%s started %s %d times", h, token, count)
	}
	reported := map[string]bool{}
	for r := range said.reports {
		token, _, _ := strings.Cut(r.Stdout, " ")
		reported[token] = true
		v.expect(trueReports, slices.Contains(genuine[token], r), "Terraform has %q, and the host %q", fmt.Sprint(r), fmt.Sprint(genuine[token]))
	}
	for _, token := range said.commands {
		v.expect(noJobLost, len(genuine[token]) > 0, "%s: %s was acknowledged, but did not run to its end", h, token)
		v.expect(trueReports, reported[token], "%s: %s was acknowledged without its output", h, token)
	}
}
