package planned

import (
	"archive/zip"
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"regexp"
	"slices"
)

// TagKey is where a plan puts its Tag, in the private state of each resource.
const TagKey = "tfsystem-plan"

// Tag is what a saved plan carries of the process that made it. Terraform plans each change again during
// the apply, and shows a provider nothing of the first plan, so that has to read this from the plan's file.
type Tag struct {
	Run string `json:"run"`
	// Limit is that of the environment.
	Limit string `json:"limit,omitempty"`
	// Mode is set for a plan that only destroys, or only refreshes.
	Mode string `json:"mode,omitempty"`
}

var storedTag = regexp.MustCompile(`"` + TagKey + `":"([\w+/=]+)"`)

// SavedTag is that of the saved plan which the engine is applying. It is nil if there is none, or it cannot be read, as when it is encrypted.
func SavedTag() *Tag {
	args := engineArgs()
	if !slices.Contains(args, "apply") {
		return nil
	}
	return tagIn(args[len(args)-1])
}

func tagIn(file string) (tag *Tag) {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return nil
	}
	defer archive.Close()
	changes, _ := fs.ReadFile(archive, "tfplan") // Without it, the file is no plan.
	match := storedTag.FindSubmatch(changes)
	if match == nil {
		return nil
	}
	encoded, err := base64.StdEncoding.DecodeString(string(match[1]))
	if err != nil || json.Unmarshal(encoded, &tag) != nil {
		return nil
	}
	return tag
}
