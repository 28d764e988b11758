package provider

import (
	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/project"
)

// LocalState is the file in which a module's state is, or would be. It is empty if a backend keeps that elsewhere.
func LocalState(dir string) string { return project.LocalState(dir) }

// ResourceIDs returns those by which jobs name a resource, given the "private" of its instance in a state file.
func ResourceIDs(private []byte) []string { return privatestate.IDs(private) }
