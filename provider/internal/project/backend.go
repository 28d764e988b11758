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

// stateOf tells apart the states that one folder serves through -backend-config. It is empty without a backend that says where its state is.
func stateOf(dir string) string {
	var initialized struct {
		Backend struct {
			Type   string
			Config location
		}
	}
	text, _ := os.ReadFile(filepath.Join(TerraformDir(dir), "terraform.tfstate"))
	_ = json.Unmarshal(text, &initialized) // The engine refuses a file that it has not written.
	at := initialized.Backend.Config
	if initialized.Backend.Type == "http" {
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
