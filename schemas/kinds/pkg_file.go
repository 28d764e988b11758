package kinds

import (
	"cmp"
	"path"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/pkgversion"
)

// DriftUnreadFile is that of a Pkg whose file cannot be read, or has yet to be uploaded.
const DriftUnreadFile schemas.Drift = "package file not read"

// PkgUpload is a package file that comes as the job's attachment.
type PkgUpload struct {
	// FileName is what it was called, without its folder.
	FileName string `json:"file_name"`
	SHA256   string `json:"sha256,omitempty"`
	// Signature is the detached one that pacman looks for beside a file.
	Signature []byte `json:"signature,omitempty"`
}

// PkgFile is what a package file says of itself.
type PkgFile struct {
	Name    PkgName            `json:"name"`
	Version pkgversion.Version `json:"version"`
}

func (f PkgFile) Check() error { return cmp.Or(f.Name.Check(), f.Version.Check()) }

// FileName is that of the package file, and empty if the packages come from repositories.
func (p Pkg) FileName() string {
	if p.RemoteSource != "" {
		return path.Base(string(p.RemoteSource))
	}
	return p.Upload.FileName
}

// FromFile reports whether the spec has a package file.
func (p Pkg) FromFile() bool { return p.FileName() != "" }

// Resolved asks for the package of the spec's file by its name and version, if that has been read.
func (p Pkg) Resolved(file PkgFile) Pkg {
	if p.FromFile() && file.Name != "" {
		p.Names, p.Version = []string{string(file.Name)}, file.Version
	}
	return p
}

func (p Pkg) checkFile() error {
	attribute := "source"
	if p.RemoteSource != "" {
		attribute = "remote_source"
	}
	switch {
	case !p.FromFile():
	case p.RemoteSource != "" && p.Upload.FileName != "":
		return schemas.Invalidf(attribute, "conflicts with source")
	case p.Ensure == schemas.Absent || p.Latest:
		return schemas.Invalidf(attribute, `needs ensure = "present"; to remove or upgrade the package, give its name and no file`)
	case p.Version != "" || p.Constraint != "":
		return schemas.Invalidf(attribute, "has a version of its own; leave version and version_constraint unset")
	case len(p.Names) > 1:
		return schemas.Invalidf(attribute, "is one package, and conflicts with names")
	}
	return nil
}
