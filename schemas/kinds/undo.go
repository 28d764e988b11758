package kinds

import (
	"encoding/json"
	"fmt"

	"terraform.local/tfsystem/schemas"
)

var undoKinds = map[string]func([]byte) (schemas.Spec, error){
	"file": decodeAs[File], "dir": decodeAs[Dir], "archive": decodeAs[Archive], "link": decodeAs[Link],
	"file_line": decodeAs[Line], "file_block": decodeAs[Block], "cron": decodeAs[Cron],
	"user": decodeAs[User], "group": decodeAs[Group], "authorized_keys": decodeAs[AuthorizedKeys],
	"pkg": decodeAs[Pkg], "pkg_repo": decodeAs[PkgRepo], "python_pkg": decodeAs[PythonPackages],
	"service": decodeAs[Service], "sysctl": decodeAs[Sysctl], "hostname": decodeAs[Hostname],
}

func decodeAs[S schemas.Spec](encoded []byte) (schemas.Spec, error) {
	var spec S
	if err := json.Unmarshal(encoded, &spec); err != nil {
		return nil, err
	}
	return spec, nil
}

// DecodeUndo returns the step's spec.
func DecodeUndo(s schemas.UndoStep) (schemas.Spec, error) {
	decode, known := undoKinds[s.Kind]
	if !known {
		return nil, fmt.Errorf("this release cannot undo a %q; upgrade it", s.Kind)
	}
	return decode(s.Spec)
}

// specIn is the zero spec for a step that is nil or of another kind.
func specIn[S schemas.Spec](step *schemas.UndoStep) (spec S) {
	if step != nil && step.Kind == spec.Kind() {
		_ = json.Unmarshal(step.Spec, &spec) // The record has checked its lines.
	}
	return spec
}

// Forced is the step that removes a thing whoever made it, and still does what its undo would. That may be nil.
func Forced(undo, removal *schemas.UndoStep) *schemas.UndoStep {
	if undo == nil || undo.Kind != removal.Kind {
		return removal
	}
	switch spec, _ := DecodeUndo(*undo); spec := spec.(type) {
	case File:
		return undo
	case Line:
		spec.Keep = 0
		return schemas.StepOf(spec)
	case Pkg:
		spec.Names = specIn[Pkg](removal).Names
		return schemas.StepOf(spec)
	}
	return removal
}
