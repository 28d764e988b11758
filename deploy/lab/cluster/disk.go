package cluster

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const mountScript = `mount -t tmpfs -o size="$1",mode=700 tmpfs "$2"; echo mounted; exec sleep infinity`

// A Disk is a small file system in memory. It is mounted only in the namespace of a process that dies with this one,
// so however that ends, no mount is left.
type Disk struct {
	size   int64
	root   string
	holder *os.Process
	ended  <-chan error
}

func mountDisk(mountPoint string, size int64) (*Disk, error) {
	if err := os.Mkdir(mountPoint, 0o700); err != nil {
		return nil, err
	}
	var complaint strings.Builder
	cmd := exec.Command("unshare", "--mount", "sh", "-ec", mountScript, "disk", strconv.FormatInt(size, 10), mountPoint)
	cmd.Stderr = &complaint
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	ended, err := Launch(cmd)
	if err != nil {
		return nil, err
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		cause := <-ended
		return nil, fmt.Errorf("mounting a disk, which needs root: %w: %s", cause, &complaint)
	}
	root := filepath.Join("/proc", strconv.Itoa(cmd.Process.Pid), "root", mountPoint)
	return &Disk{size: size, root: root, holder: cmd.Process, ended: ended}, nil
}

func (d *Disk) ballast() string { return filepath.Join(d.root, "ballast") }

// Fill takes all the room that there is now.
func (d *Disk) Fill() error {
	ballast, err := os.OpenFile(d.ballast(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer ballast.Close()
	piece := make([]byte, 1<<20)
	for written := int64(0); written <= d.size; written += int64(len(piece)) {
		if _, err := ballast.Write(piece); errors.Is(err, syscall.ENOSPC) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("%s took more than the %d bytes of its disk", d.ballast(), d.size)
}

// Free gives back what Fill took.
func (d *Disk) Free() error { return os.RemoveAll(d.ballast()) }

// Close discards the disk.
func (d *Disk) Close() error {
	err := d.holder.Kill()
	<-d.ended
	return err
}
