package project

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"

	"terraform.local/tfsystem/schemas"
)

// location is the settings by which the engine's backends tell states apart. None is a credential, or differs from runner to runner.
type location struct {
	Account   string `json:"storage_account_name,omitempty"`
	Bucket    string `json:"bucket,omitempty"`
	Container string `json:"container_name,omitempty"`
	Prefix    string `json:"prefix,omitempty"`
	Key       string `json:"key,omitempty"`
	Path      string `json:"path,omitempty"`
	Address   string `json:"address,omitempty"`
	Schema    string `json:"schema_name,omitempty"`
	Suffix    string `json:"secret_suffix,omitempty"`
}

// backend is what init has noted of the module's. Its Type is empty for the default.
type backend struct {
	Type   string
	Config struct {
		location
		WorkspaceDir string `json:"workspace_dir"`
	}
}

func backendOf(dir string) backend {
	var initialized struct{ Backend backend }
	text, _ := os.ReadFile(filepath.Join(TerraformDir(dir), "terraform.tfstate"))
	_ = json.Unmarshal(text, &initialized) // The engine refuses a file that it has not written.
	return initialized.Backend
}

// LocalState is the file in which the state of the selected workspace is, or would be. It is empty if a backend keeps that elsewhere.
func LocalState(dir string) string {
	b := backendOf(dir)
	if b.Type != "" && b.Type != "local" {
		return ""
	}
	file := cmp.Or(b.Config.Path, "terraform.tfstate")
	if workspace := workspaceOf(dir); workspace != "" && workspace != "default" {
		file = filepath.Join(cmp.Or(b.Config.WorkspaceDir, "terraform.tfstate.d"), workspace, "terraform.tfstate")
	}
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(dir, file)
}

// stateOf tells apart the states that one folder serves through -backend-config. It is empty without a backend that says where its state is.
func stateOf(dir string) string {
	b := backendOf(dir)
	at := b.Config.location
	if b.Type == "http" {
		at.Address = plainRemote(cmp.Or(at.Address, os.Getenv("TF_HTTP_ADDRESS")))
	} else {
		at.Address = "" // It is Consul's agent, which each runner may have its own of.
	}
	if at == (location{}) {
		return ""
	}
	encoded, _ := json.Marshal(at) // Texts always encode.
	return schemas.Digest(encoded)[:8]
}
