package lab

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

const systemPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// A tether is a script that runs until its input ends. Only this process holds the other end of
// that pipe, so the script ends however this process does.
type tether struct {
	cmd     *exec.Cmd
	input   io.Closer
	logFile string
}

// startTether runs script in dir, in new namespaces if isolated, and waits for it to print a line.
func startTether(dir string, isolated bool, script string, args ...string) (*tether, error) {
	t := &tether{logFile: filepath.Join(dir, "boot.log")}
	log, err := os.Create(t.logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	// From a file, as a script on the command line would show in the host's process list.
	if err := os.WriteFile(filepath.Join(dir, "init"), []byte(script), 0o600); err != nil {
		return nil, err
	}
	t.cmd = exec.Command("/bin/sh", append([]string{"-e", "init"}, args...)...)
	t.cmd.Dir, t.cmd.Env, t.cmd.Stderr = dir, []string{systemPath}, log
	t.cmd.SysProcAttr = detached(isolated)
	if t.input, err = t.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := t.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := t.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.cut()
		return nil, fmt.Errorf("the host did not start: %s", t.errors())
	}
	return t, nil
}

func (t *tether) pid() int { return t.cmd.Process.Pid }

func (t *tether) errors() string {
	text, _ := os.ReadFile(t.logFile)
	return string(text)
}

// cut ends the script and waits for it. Its exit status is that of an interrupted read.
func (t *tether) cut() {
	_ = t.input.Close()
	_ = t.cmd.Wait()
}
