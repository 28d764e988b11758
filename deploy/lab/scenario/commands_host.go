package scenario

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/deploy/lab"
)

var sftpModes = map[string]lab.SFTP{"external": lab.SFTPExternal, "internal": lab.SFTPInternal, "none": lab.SFTPNone}

func (s *story) host(name string) *lab.Host {
	if s.hosts[name] == nil {
		s.script.Fatalf("no host %q; start it with the host command", name)
	}
	return s.hosts[name]
}

func (s *story) startHost(args []string) outcome {
	name, options := args[0], lab.Options{Flavor: s.flavor}
	if s.hosts[name] != nil {
		s.script.Fatalf("host %q exists already", name)
	}
	for _, arg := range args[1:] {
		if !setOption(&options, arg) {
			s.script.Fatalf("bad host option %q", arg)
		}
	}
	s.hosts[name] = s.Host(name, options)
	s.export(name)
	return outcome{}
}

func setOption(options *lab.Options, arg string) (ok bool) {
	switch key, value, _ := strings.Cut(arg, "="); key {
	case "flavor":
		options.Flavor, ok = lab.FlavorNamed(value)
	case "sftp":
		options.SFTP, ok = sftpModes[value]
	case "max_sessions":
		options.MaxSessions, _ = strconv.Atoi(value)
		ok = options.MaxSessions > 0
	case "sshd":
		options.SSHDConfig, ok = append(options.SSHDConfig, value), value != ""
	case "sysctl":
		options.Sysctl, ok = true, value == ""
	case "stopped":
		options.Stopped, ok = true, value == ""
	}
	return ok
}

func (s *story) export(name string) {
	for variable, value := range s.variables(name, s.host(name)) {
		s.script.Setenv(variable, value)
		s.script.Setenv("TF_VAR_"+variable, value)
	}
}

// on stops at the first command that fails, so that each check in a script counts.
func (s *story) on(args []string) outcome {
	return s.capture(s.host(args[0]).Command(s.t.Context(), "root", "/bin/sh", "-ec", args[1]))
}

// sh is on for the workspace. Unlike testscript's exec, it can follow eventually.
func (s *story) sh(args []string) outcome {
	cmd := exec.CommandContext(s.t.Context(), "/bin/sh", "-ec", args[0])
	cmd.Dir, cmd.Env = s.script.MkAbs("."), s.environ()
	return s.capture(cmd)
}

func (s *story) capture(cmd *exec.Cmd) outcome {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	var exit *exec.ExitError
	if err := cmd.Run(); !errors.As(err, &exit) {
		s.script.Check(err)
	}
	return exited(Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, 0)
}

func (s *story) put(args []string) outcome {
	content, err := os.ReadFile(s.script.MkAbs(args[1]))
	s.script.Check(err)
	s.script.Check(s.host(args[0]).WriteFile(args[2], content, 0o644))
	return outcome{}
}

func (s *story) sshd(args []string) outcome {
	host, action := s.host(args[0]), strings.Join(args[1:], " ")
	switch {
	case action == "start":
		s.script.Check(host.StartSSHD())
	case action == "stop":
		s.script.Check(host.StopSSHD())
	case action == "drop":
		s.script.Check(host.DropConnections())
	case action == "log":
		return outcome{printed: &Result{Stdout: host.SSHDLog()}}
	case strings.HasPrefix(action, "start after "):
		delay, err := time.ParseDuration(args[len(args)-1])
		s.script.Check(err)
		s.startLater(host, delay)
	default:
		s.usage("sshd")
	}
	return outcome{}
}

func (s *story) startLater(host *lab.Host, delay time.Duration) {
	started := make(chan error, 1)
	timer := time.AfterFunc(delay, func() { started <- host.StartSSHD() })
	s.t.Cleanup(func() {
		if !timer.Stop() {
			s.check(<-started)
		}
	})
}

func (s *story) rebuild(args []string) outcome {
	host := s.host(args[0])
	s.script.Check(host.Rebuild(s.t.Context()))
	s.export(args[0])
	if s.stage == host {
		s.Inside(host, s.actor)
	}
	return outcome{}
}
