package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const debianUnstable = "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian unstable main\n"

// withMitogen is Ansible with Mitogen in its environment. conda-forge has no Mitogen and Debian's
// releases have old, slow ones, so it comes from Debian unstable. It is pure Python.
type withMitogen struct{ ansible conda }

func (m withMitogen) String() string { return m.ansible.String() + "-mitogen" }

func (m withMitogen) install(ctx context.Context, program, dir string) (string, error) {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return "", err
	}
	path, err := m.ansible.install(ctx, program, dir)
	if err != nil {
		return "", err
	}
	log.Print("unpacking Mitogen from Debian unstable")
	folder := filepath.Join(dir, "mitogen")
	if err := unpack(ctx, debianUnstable, folder, "python3-mitogen", "ansible-mitogen"); err != nil {
		return "", err
	}
	site, err := exec.CommandContext(ctx, pythonBeside(path), "-c", "import site; print(site.getsitepackages()[0])").Output()
	if err != nil {
		return "", err
	}
	modules := filepath.Join(folder, "usr/lib/python3/dist-packages")
	return path, os.WriteFile(filepath.Join(strings.TrimSpace(string(site)), "mitogen.pth"), []byte(modules+"\n"), 0o644)
}

func hasMitogen(ctx context.Context, path string) bool {
	program, err := filepath.EvalSymlinks(path)
	return err == nil && exec.CommandContext(ctx, pythonBeside(program), "-c", "import ansible_mitogen").Run() == nil
}

func pythonBeside(program string) string { return filepath.Join(filepath.Dir(program), "python3") }
