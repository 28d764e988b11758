// Package keyset creates, rotates and retires the keys of a shared queue, and tells the operator what to do next.
package keyset

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"terraform.local/tfsystem/broker/keys"
)

// Pool names the pool key among the roles whose logins can be rotated.
const Pool = "pool"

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
	if err := checkWritable(set); err != nil {
		return err
	}
	path, err := set.WriteCommandKeys()
	if err == nil {
		fmt.Fprintf(out, "Wrote %s. Copy it into the --keys folder of whoever may read commands and output.\n", path)
	}
	return err
}

// Rotate makes a new login for each of the roles that are named, and a new pool key for Pool.
func Rotate(out io.Writer, set keys.Set, names []string) error {
	const next = "Distribute the folders that changed in this order: broker (then send the brokers SIGHUP), worker (then restart\n" +
		"the workers), the others. Once the new logins are in use, run tfsystem keys retire."
	return changeEach(out, set, names, next, func(name string) (string, error) {
		if name == Pool {
			return "Added a pool key to the folders worker and provider, and to each commands.xk in the set.", set.RotatePool()
		}
		return fmt.Sprintf("Put a new login in the folder %s, and added it to the accepted logins in the folder broker.", name), set.RotateUser(keys.Role(name))
	})
}

// Retire stops accepting all but the newest login of each role.
func Retire(out io.Writer, set keys.Set, roles []string) error {
	const next = "Copy the folder broker to the brokers and send them SIGHUP. That disconnects whoever has an old login."
	return changeEach(out, set, roles, next, func(role string) (string, error) {
		return fmt.Sprintf("Only the newest login of %s is now listed as accepted.", role), set.Retire(keys.Role(role))
	})
}

func changeEach(out io.Writer, set keys.Set, names []string, next string, change func(name string) (done string, err error)) error {
	if err := checkWritable(set); err != nil {
		return err
	}
	for _, name := range names {
		done, err := change(name)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, done)
	}
	fmt.Fprintf(out, "\n%s\n", next)
	return nil
}

// checkWritable refuses a set that a change would leave half done, or with files that their owner cannot read.
func checkWritable(set keys.Set) error {
	for _, role := range keys.Roles {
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
