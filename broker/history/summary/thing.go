package summary

import (
	"cmp"

	"terraform.local/tfsystem/schemas"
)

// Thing is what a job is about: a resource, or one step of its rollout.
type Thing struct {
	Kind string `json:"kind"`
	Key  string `json:"key"`
	// The rest is empty for a job that no resource made, and for those of earlier releases.
	ResourceID  string              `json:"resource_id,omitempty"`
	Step        schemas.RolloutStep `json:"step,omitempty"`
	Description string              `json:"description,omitempty"`
	Address     string              `json:"address,omitempty"`
}

// Identity is equal for the jobs of one thing, whatever each calls it.
func (t Thing) Identity() Thing {
	if t.ResourceID == "" {
		return Thing{Kind: t.Kind, Key: t.Key, Step: t.Step}
	}
	return Thing{ResourceID: t.ResourceID, Step: t.Step}
}

// Plain is the kind and the key, such as "file /etc/motd".
func (t Thing) Plain() string {
	if t.Key == "" {
		return t.Kind
	}
	return t.Kind + " " + t.Key
}

// String is the best name that there is: the description, the address, or else the kind and the key.
func (t Thing) String() string {
	resource := cmp.Or(t.Description, t.Address)
	switch {
	case t.Step == "":
		return cmp.Or(resource, t.Plain())
	case resource == "":
		return string(t.Step)
	}
	return string(t.Step) + " (" + resource + ")"
}
