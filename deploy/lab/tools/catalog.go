package main

import (
	"context"
	"encoding/json"
	"go/version"
	"os"
	"os/exec"
)

// A tool is a program and the ways to get it, best first.
type tool struct {
	// need tells the user what to install when no source works.
	need string
	// usable judges a program found on PATH. If it is nil, any will do.
	usable  func(ctx context.Context, path string) bool
	sources []source
}

func (t tool) accepts(ctx context.Context, path string) bool {
	return t.usable == nil || t.usable(ctx, path)
}

const (
	terraformVersion = "1.15.5"
	tofuVersion      = "1.11.5"
	linterVersion    = "2.12.2"
)

var catalog = map[string]tool{
	"terraform": {"Terraform 1.14 or later", engineFrom("1.14"), []source{
		conda{"terraform", terraformVersion},
		release{"https://releases.hashicorp.com/terraform/" + terraformVersion, terraformVersion},
	}},
	"tofu": {"OpenTofu 1.11 or later", engineFrom("1.11"), []source{
		conda{"opentofu", tofuVersion},
		release{"https://github.com/opentofu/opentofu/releases/download/v" + tofuVersion, tofuVersion},
		module{"github.com/opentofu/opentofu", "v1.12.6", "./cmd/tofu"},
	}},
	"golangci-lint": {"golangci-lint 2", readsLintConfig, []source{
		conda{"golangci-lint", linterVersion},
		module{"github.com/golangci/golangci-lint/v2", "v" + linterVersion, "./cmd/golangci-lint"},
	}},
	"ansible-playbook": {"an ansible-playbook that has Mitogen (pip install ansible-core mitogen)", hasMitogen, []source{
		withMitogen{conda{"ansible-core", "2.20"}},
	}},
	"gotestsum":          {"gotestsum", nil, []source{module{"gotest.tools/gotestsum", "v1.13.0", "."}}},
	"tfplugindocs":       {"tfplugindocs", nil, []source{module{"github.com/hashicorp/terraform-plugin-docs", "v0.25.0", "./cmd/tfplugindocs"}}},
	"nats":               {"the NATS CLI", nil, []source{module{"github.com/nats-io/natscli", "v0.5.0", "./nats"}}},
	"uv":                 {"uv", nil, []source{conda{"uv", "0.12"}}},
	"promtool":           {"promtool, from Prometheus", nil, []source{unpacked("prometheus"), unpacked("promtool")}}, // Debian 13 has split it off.
	"ssh":                {"the OpenSSH client", nil, []source{apt("openssh-client"), conda{"openssh", "10"}}},
	"sshd":               {"the OpenSSH server", nil, []source{apt("openssh-server"), conda{"openssh", "10"}}},
	"debootstrap":        {"debootstrap", nil, []source{apt("debootstrap")}},
	"systemd-nspawn":     {"systemd-nspawn", nil, []source{apt("systemd-container")}},
	"qemu-system-x86_64": {"qemu", nil, []source{apt("qemu-system-x86")}},
	"mkfs.ext4":          {"e2fsprogs", nil, []source{apt("e2fsprogs")}},
	"busybox":            {"BusyBox", nil, []source{apt("busybox-static")}},
	"chromium":           {"Chromium", nil, []source{apt("chromium")}},
	"strace":             {"strace", nil, []source{apt("strace")}},
	"git":                {"git", nil, []source{apt("git")}},
	"make":               {"make", nil, []source{apt("make")}},
}

// engineFrom rejects an older engine. The product runs on 1.11, but the tests and the reference also use terraform query.
func engineFrom(oldest string) func(context.Context, string) bool {
	return func(ctx context.Context, path string) bool {
		cmd := exec.CommandContext(ctx, path, "version", "-json")
		cmd.Env = append(os.Environ(), "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE="+os.DevNull, "TF_CLI_ARGS=")
		output, err := cmd.Output()
		var report struct {
			Version string `json:"terraform_version"`
		}
		return err == nil && json.Unmarshal(output, &report) == nil && version.Compare("go"+report.Version, "go"+oldest) >= 0
	}
}

// readsLintConfig rejects a linter too old for this module's configuration or Go version.
func readsLintConfig(ctx context.Context, path string) bool {
	return exec.CommandContext(ctx, path, "linters").Run() == nil
}
