package jobs

import (
	"strconv"

	"terraform.local/tfsystem/schemas"
)

// TypeOfMode reads the type in a mode as stat has it.
func TypeOfMode(mode uint32) schemas.FileType {
	switch mode & 0o170000 {
	case 0o100000:
		return schemas.Regular
	case 0o040000:
		return schemas.Directory
	case 0o120000:
		return schemas.Symlink
	}
	return schemas.Special
}

// Owner is chown's argument for the ids that are set. It is empty if neither is.
func Owner(uid, gid *int64) (owner string) {
	if uid != nil {
		owner = strconv.FormatInt(*uid, 10)
	}
	if gid != nil {
		owner += ":" + strconv.FormatInt(*gid, 10)
	}
	return owner
}
