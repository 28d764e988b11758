package kinds

import (
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// The bounds of the copies that a host keeps of what was overwritten.
const (
	MaxBackup     = 64 << 20
	MaxBackups    = 256 << 20
	MaxBackupsAge = 30 * 24 * time.Hour
)

// Backup lists the copies that a host keeps of a file or, in a converge, puts one back.
type Backup struct {
	Path field.FilePath `json:"path"`
	// Copy chooses among them, from 1 for the newest. That is the default.
	Copy int `json:"copy,omitempty"`
}

// BackupState has the copies, the newest first.
type BackupState struct {
	Copies []BackupCopy `json:"copies,omitempty"`
}

// BackupCopy is a file as it was before it was overwritten.
type BackupCopy struct {
	Time time.Time    `json:"time"`
	Size int64        `json:"size"`
	Mode schemas.Mode `json:"mode"`
	UID  int64        `json:"uid"`
	GID  int64        `json:"gid"`
	// File is where the host keeps it.
	File string `json:"file"`
}

func (Backup) Kind() string { return "backup" }

func (b Backup) Key() string { return string(b.Path) }

func (b Backup) Locks() []string { return []string{string(b.Path)} }

var _ schemas.CrossChecker = Backup{}

func (b Backup) CrossCheck() error {
	if b.Copy < 0 {
		return schemas.Invalidf("copy", "must not be negative")
	}
	return nil
}
