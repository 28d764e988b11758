// Package keyset creates and changes the keys of a shared queue, and tells the operator what to do next.
package keyset

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"terraform.local/tfsystem/broker/keys"
)

// Create makes a folder for each role.
func Create(out io.Writer, set keys.Set, withCA bool) error {
	if err := set.Create(withCA); err != nil {
		return err
	}
	fmt.Fprintf(out, "Made %s. Keep a copy, and give each machine only its own folder:\n\n"+
		"  provider  to whatever runs Terraform\n  worker    to each worker\n"+
		"  auditor   to whoever reads the history\n  broker    to each broker\n", set)
	return nil
}

// WriteCommandKey writes the key that decrypts commands and output.
func WriteCommandKey(out io.Writer, set keys.Set) error {
	if err := checkWritable(set, keys.Roles...); err != nil {
		return err
	}
	path, err := set.WriteCommandKeys()
	if err == nil {
		fmt.Fprintf(out, "Wrote %s. Copy it into the --keys folder of whoever may read commands and output.\n", path)
	}
	return err
}

// checkWritable refuses a set that a change would leave half done, or with files that their owner cannot read.
func checkWritable(set keys.Set, needed ...keys.Role) error {
	for _, role := range needed {
		info, err := os.Stat(string(set.Folder(role)))
		if err != nil {
			return fmt.Errorf("%w; this needs the whole set of keys, as tfsystem keys init made it", err)
		}
		if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
			return fmt.Errorf("%s belongs to the user with id %d, who could not read the new files; run this as that user", set.Folder(role), owner)
		}
	}
	return nil
}
