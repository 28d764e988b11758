package lab

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

//go:embed boot.sh
var bootScript string

// machineDir holds all that Rebuild replaces.
func (h *Host) machineDir() string { return filepath.Join(h.dir, "machine") }

// boot brings up a new machine, whose sshd is not running yet.
func (h *Host) boot(ctx context.Context) (err error) {
	dir := h.machineDir()
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	writeKey := writeOpenSSHKey
	if h.options.Flavor == BusyBox {
		writeKey = writeDropbearKey
	}
	if h.HostKey, err = writeKey(filepath.Join(dir, "host_key")); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "sshd_config"), []byte(h.sshdConfig()), 0o644); err != nil {
		return err
	}
	if h.options.Flavor != Rootless {
		return h.bootRooted(ctx)
	}
	h.Root = filepath.Join(dir, "home")
	return errors.Join(
		os.Mkdir(h.Root, 0o755),
		os.WriteFile(filepath.Join(dir, "authorized_keys"), []byte(h.authorizedKey+"\n"), 0o600),
	)
}

func (h *Host) bootRooted(ctx context.Context) error {
	image, err := h.system().image(ctx)
	if err != nil {
		return err
	}
	if h.options.Flavor == VM {
		err = h.bootVM(ctx, image)
	} else {
		err = h.bootNamespaces(ctx, image)
	}
	if h.options.SFTP == SFTPNone && err == nil {
		_, err = h.Run("rm -f /usr/lib/openssh/sftp-server /usr/lib/sftp-server")
	}
	return err
}

func (h *Host) bootNamespaces(ctx context.Context, layers string) (err error) {
	init := "sh"
	if h.system().systemd {
		if _, err := exec.LookPath("systemd-nspawn"); err != nil {
			return fmt.Errorf("%w; make lab installs it", err)
		}
		init = "systemd"
	}
	h.life, err = startTether(h.machineDir(), true, bootScript, h.Name, h.Address, layers, h.authorizedKey, init, h.system().setup)
	if err != nil {
		return err
	}
	h.initPID.Store(int64(h.life.pid()))
	if h.system().systemd {
		if err := h.awaitSystemd(ctx); err != nil {
			return fmt.Errorf("booting systemd: %w\n%s", err, h.life.errors())
		}
	}
	h.Root = fmt.Sprintf("/proc/%d/root", h.init())
	if h.options.Sysctl {
		_, err = h.Run(unlockSysctlScript)
	}
	return err
}

// unlockSysctlScript may only name settings of the UTS and IPC namespaces. All others are the real machine's.
const unlockSysctlScript = `set -e; cd /proc/sys/kernel
for key in domainname msgmax msgmnb sem shmmax; do
	mount -o bind "$PWD/$key" "$PWD/$key"
	mount -o remount,bind,rw "$PWD/$key"
done`

// init returns the process whose namespaces are the host's, or 0 if it is down. A reboot brings a new one.
func (h *Host) init() int {
	pid := int(h.initPID.Load())
	if !h.system().systemd || pid == 0 {
		return pid
	}
	if p, alive := readProcess(fmt.Sprintf("/proc/%d/status", pid)); (!alive || !p.isSystemd()) && await(context.Background(), h.findSystemd) != nil {
		return 0
	}
	return int(h.initPID.Load())
}

func (p Process) isSystemd() bool { return p.Name == "systemd" && p.innerPID == 1 }

func (h *Host) findSystemd() bool {
	for _, p := range Descendants(h.life.pid()) {
		if p.isSystemd() {
			h.initPID.Store(int64(p.PID))
			return true
		}
	}
	return false
}

func (h *Host) awaitSystemd(ctx context.Context) error {
	if err := await(ctx, h.findSystemd); err != nil {
		return err
	}
	return await(ctx, func() bool {
		state, _ := h.Command(ctx, "root", "systemctl", "is-system-running", "--wait").Output()
		return strings.HasPrefix(string(state), "running") || strings.HasPrefix(string(state), "degraded")
	})
}

// halt ends the machine and removes its files.
func (h *Host) halt() error {
	if h.dir == "" {
		return nil
	}
	h.endLife()
	h.initPID.Store(0)
	return os.RemoveAll(h.machineDir())
}

func (h *Host) endLife() {
	if h.life == nil {
		return
	}
	if h.options.Flavor == Rootless || h.options.Flavor == VM { // no namespace takes its processes along
		for _, p := range Descendants(h.life.pid()) {
			p.kill()
		}
	}
	h.life.cut()
	h.life = nil
}

// await polls until done reports true, for a time that is ample on a loaded machine.
func await(ctx context.Context, done func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}
