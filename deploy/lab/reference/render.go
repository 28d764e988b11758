package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	// address is provider.Address. Importing that would link the provider a second time.
	address = "terraform.local/tfsystem/system"
	// pluginDir lasts, so that Go need not link an unchanged provider again.
	pluginDir = "bin/reference"
)

func render(scratch string) (pages, error) {
	schema, err := printSchema(scratch)
	if err != nil {
		return nil, err
	}
	// tfplugindocs looks the provider up by its short name.
	schema = bytes.ReplaceAll(schema, []byte(strconv.Quote(address)), []byte(`"system"`))
	if err := errors.Join(
		os.WriteFile(filepath.Join(scratch, "schema.json"), schema, 0o644),
		os.CopyFS(filepath.Join(scratch, "examples"), os.DirFS("provider/examples")),
		os.CopyFS(filepath.Join(scratch, "templates"), os.DirFS("provider/templates")),
	); err != nil {
		return nil, err
	}
	generate := exec.Command("tfplugindocs", "generate", "--provider-name=system", "--providers-schema=schema.json")
	generate.Dir = scratch
	if _, err := output(generate); err != nil {
		return nil, err
	}
	rendered, err := readPages(filepath.Join(scratch, "docs"))
	if err != nil {
		return nil, err
	}
	// The framework knows this attribute only as its JSON.
	rendered["index.md"] = strings.Replace(rendered["index.md"], "`vars` (String)", "`vars` (Dynamic)", 1)
	return rendered, nil
}

func printSchema(scratch string) ([]byte, error) {
	plugins, err := filepath.Abs(pluginDir)
	if err != nil {
		return nil, err
	}
	if _, err := output(exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", plugins+"/terraform-provider-system", "./deploy/lab/reference/typed")); err != nil {
		return nil, err
	}
	const (
		module    = "terraform {\n required_providers {\n system = { source = %q }\n }\n}\n"
		cliConfig = "provider_installation {\n dev_overrides {\n %q = %q\n }\n}\n"
	)
	cliConfigFile := filepath.Join(scratch, "terraformrc")
	if err := errors.Join(
		os.WriteFile(filepath.Join(scratch, "main.tf"), fmt.Appendf(nil, module, address), 0o644),
		os.WriteFile(cliConfigFile, fmt.Appendf(nil, cliConfig, address, plugins), 0o644),
	); err != nil {
		return nil, err
	}
	terraform := exec.Command("terraform", "providers", "schema", "-json")
	terraform.Dir = scratch
	terraform.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + scratch, "TF_CLI_CONFIG_FILE=" + cliConfigFile, "CHECKPOINT_DISABLE=1"}
	return output(terraform)
}

func output(cmd *exec.Cmd) ([]byte, error) {
	cmd.Stderr = os.Stderr
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", cmd.Args[0], cmd.Args[1], err)
	}
	return printed, nil
}
