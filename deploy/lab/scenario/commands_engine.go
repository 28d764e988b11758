package scenario

import (
	"fmt"
	"os"
	"syscall"
)

var signals = map[string]syscall.Signal{
	"INT": syscall.SIGINT, "HUP": syscall.SIGHUP, "TERM": syscall.SIGTERM, "STOP": syscall.SIGSTOP, "KILL": syscall.SIGKILL,
}

func (s *story) startEngine(args []string) *Process {
	return s.start(s.script.MkAbs("."), s.environ(), args)
}

func (s *story) tf(args []string) outcome {
	if last := len(args) - 1; args[last] == "&" {
		s.background = append(s.background, s.startEngine(args[:last]))
		return outcome{}
	}
	return exited(s.startEngine(args).Wait(), 0)
}

func (s *story) apply(args []string) outcome   { return s.tf(approved("apply", args)) }
func (s *story) destroy(args []string) outcome { return s.tf(approved("destroy", args)) }
func (s *story) clean(args []string) outcome   { return exited(s.plan(args), 0) }
func (s *story) dirty(args []string) outcome   { return exited(s.plan(args), exitChanges) }

// plan ends the script on an error, which is neither clean nor dirty, nor the opposite.
func (s *story) plan(args []string) Result {
	result := s.startEngine(detailedPlan(args)).Wait()
	if result.ExitCode != exitChanges {
		s.script.Check(result.failure())
	}
	return result
}

func (s *story) latest() *Process {
	if len(s.background) == 0 {
		s.script.Fatalf("no engine runs in the background; end a tf, apply or destroy line with &")
	}
	return s.background[len(s.background)-1]
}

func (s *story) signal(args []string) outcome {
	signal, known := signals[args[0]]
	switch {
	case known && len(args) == 1:
		s.latest().Signal(signal)
	case known && args[1] == "all":
		s.latest().signal(signal, true)
	case known && args[1] == "provider":
		for _, pid := range s.Providers() {
			s.script.Check(syscall.Kill(pid, signal))
		}
	default:
		s.usage("signal")
	}
	return outcome{}
}

func (s *story) finish([]string) outcome {
	process := s.latest()
	s.background = s.background[:len(s.background)-1]
	return exited(process.Wait(), 0)
}

func (s *story) noProvider([]string) outcome {
	return retry(func() outcome {
		if pids := s.Providers(); len(pids) > 0 {
			return outcome{failure: fmt.Errorf("provider processes %v are still running", pids)}
		}
		return outcome{}
	})
}

func (s *story) inside(args []string) outcome {
	s.Inside(s.host(args[0]), args[1])
	return outcome{}
}

// copyModule takes a path from the folder of the test's package.
func (s *story) copyModule(args []string) outcome {
	s.script.Check(os.Remove(s.script.MkAbs("versions.tf")))
	s.script.Check(os.CopyFS(s.Dir, os.DirFS(args[0])))
	return outcome{}
}
