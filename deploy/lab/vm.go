package lab

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas/shellwords"
)

// A VM's network exists only inside qemu, and leads nowhere. The machine has two SSH servers: the one
// under test, and one through which the lab does what it does to other hosts from outside.
const (
	guestEndpoint   = "10.0.2.15:22"
	controlEndpoint = "10.0.2.16:22"
	controlPort     = port + 1
)

var errNoProcesses = errors.New("lab: the processes of a VM cannot be reached from outside")

var (
	//go:embed vm_disk.sh
	vmDiskScript string
	//go:embed vm_boot.sh
	vmBootScript string
)

// qemuScript defines the machine, which must be the same when it is saved and when it is restored. $image has its files.
const qemuScript = `machine() {
	exec qemu-system-x86_64 -accel tcg -machine q35 -m 1024 -nodefaults -display none -serial file:console.log \
		-kernel "$image/vmlinuz" -initrd "$image/initrd" \
		-append 'root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off security=selinux enforcing=1' \
		-drive "file=$image/disk,format=raw,if=virtio,cache=unsafe,snapshot=$snapshot" \
		-netdev "user,id=net,restrict=on$forwards" -device virtio-net-pci,netdev=net,romfile= -device virtio-rng-pci "$@"
}
`

// restoreScript goes on from the saved state, which takes seconds where a boot takes a minute.
const restoreScript = qemuScript + `image=$1 forwards=$2 snapshot=on
TMPDIR=$PWD machine -incoming "exec:cat '$image/state'" </dev/null >&2 &
echo ready
read -r _ || kill -KILL $!
`

// personalizeScript does for a restored machine what boot.sh does for other hosts.
const personalizeScript = `set -e
date -s "@$now" >/dev/null
echo "$name" | tee /etc/hostname >/proc/sys/kernel/hostname
printf '%s\n' '127.0.0.1 localhost' '::1 localhost' "$address $name" >/etc/hosts
for file in /root/.ssh/authorized_keys /home/*/.ssh/authorized_keys; do echo "$authorized_key" >"$file"; done
printf %s "$sshd_config" >/etc/ssh/sshd_config
cat >/etc/ssh/host_key
`

// vmImage depends on qemu's version, since another may not restore the state.
func vmImage(ctx context.Context) (string, error) {
	version, err := exec.CommandContext(ctx, "qemu-system-x86_64", "--version").Output()
	if err != nil {
		return "", fmt.Errorf("%w; make test-hosts installs qemu", err)
	}
	disk := func(ctx context.Context) (string, error) {
		prepared, err := debian13.disk(ctx)
		if err != nil {
			return "", err
		}
		return derive(ctx, debian13.tree, "vm-disk", vmDiskScript, prepared)
	}
	return derive(ctx, disk, "vm", qemuScript+vmBootScript, string(version))
}

func (h *Host) bootVM(ctx context.Context, image string) (err error) {
	dir := h.machineDir()
	if err := os.Symlink(filepath.Join(image, "control_key"), filepath.Join(dir, "control_key")); err != nil {
		return err
	}
	forwards := fmt.Sprintf(",hostfwd=tcp:%s-%s,hostfwd=tcp:%s:%d-%s", h.Endpoint(), guestEndpoint, h.Address, controlPort, controlEndpoint)
	if h.life, err = startTether(dir, false, restoreScript, image, forwards); err != nil {
		return err
	}
	if err := await(ctx, func() bool { return h.control(ctx, nil, "true").Run() == nil }); err != nil {
		console, _ := os.ReadFile(filepath.Join(dir, "console.log"))
		return fmt.Errorf("restoring the virtual machine: %w\n%s\n%s", err, h.life.errors(), console)
	}
	key, err := os.ReadFile(filepath.Join(dir, "host_key"))
	if err != nil {
		return err
	}
	script := ""
	for variable, value := range map[string]string{
		"now": strconv.FormatInt(time.Now().Unix(), 10), "name": h.Name, "address": h.Address,
		"authorized_key": h.authorizedKey, "sshd_config": h.sshdConfig(),
	} {
		script += variable + "=" + shellwords.Quote(value) + "\n"
	}
	_, err = h.inVM(script+personalizeScript, key)
	return err
}

// control prepares a script for root's shell. All share one connection, since a login is slow.
func (h *Host) control(ctx context.Context, options []string, script string) *exec.Cmd {
	args := append([]string{
		"-F", "none", "-l", "root", "-p", strconv.Itoa(controlPort), "-i", filepath.Join(h.machineDir(), "control_key"),
		"-o", "BatchMode=yes", "-o", "LogLevel=ERROR", "-o", "ConnectTimeout=20", "-o", "IdentityAgent=none",
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-o", "KexAlgorithms=curve25519-sha256",
		"-o", "ControlMaster=auto", "-o", "ControlPersist=yes", "-o", "ControlPath=" + filepath.Join(h.machineDir(), "control"),
	}, options...)
	return exec.CommandContext(ctx, "ssh", append(args, h.Address, script)...)
}

func (h *Host) commandInVM(ctx context.Context, user string, argv []string) *exec.Cmd {
	if user != "root" {
		argv = append([]string{"setpriv", "--reuid", user, "--regid", user, "--init-groups", "--reset-env", "--"}, argv...)
	}
	return h.control(ctx, nil, "cd /; export "+systemPath+"; exec "+shellwords.Join(argv...))
}

func (h *Host) inVM(script string, input []byte) ([]byte, error) {
	var stderr strings.Builder
	cmd := h.control(context.Background(), nil, script)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	switch {
	case err == nil:
		return output, nil
	case strings.Contains(stderr.String(), "No such file or directory"):
		err = fs.ErrNotExist
	}
	return nil, fmt.Errorf("lab: %s: %w: %s", h.Name, err, strings.TrimSpace(stderr.String()))
}

func (h *Host) readInVM(path string) ([]byte, error) {
	return h.inVM("cat "+shellwords.Quote(path), nil)
}

func (h *Host) writeInVM(path string, content []byte, mode fs.FileMode) error {
	_, err := h.inVM(fmt.Sprintf(`file=%s; [ -e "$file" ] || install -m %o /dev/null "$file"; cat >"$file"`, shellwords.Quote(path), mode), content)
	return err
}

// Reach lets the host connect to a server on this machine's loopback, by the same "address:port". Only a VM needs that.
func (h *Host) Reach(ctx context.Context, endpoint string) error {
	if h.options.Flavor != VM {
		return nil
	}
	if output, err := h.control(ctx, []string{"-O", "forward", "-R", endpoint + ":" + endpoint}, "").CombinedOutput(); err != nil {
		return fmt.Errorf("lab: forwarding %s: %w: %s", endpoint, err, output)
	}
	return nil
}
