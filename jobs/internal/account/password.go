package account

import (
	"cmp"
	"strings"

	"terraform.local/tfsystem/schemas/kinds"
)

const (
	// inShadow is the password field of /etc/passwd when the real one is in /etc/shadow.
	inShadow = "x"
	// noPassword matches no password. Unlike a lock, it does not make an sshd without PAM refuse keys.
	noPassword = "*"
	lockMark   = "!"
)

func unlocked(password string) string { return strings.TrimLeft(password, lockMark) }

// nextPassword is the password field that spec makes of the current one.
// It never makes one empty, which would let anybody in.
func nextPassword(spec kinds.User, current string) string {
	hash, locked := unlocked(current), strings.HasPrefix(current, lockMark)
	if spec.PasswordHash != "" && !spec.KeepPassword {
		// Where there was no password, the mark is only how the account was made. On a password, somebody meant it.
		locked = locked && hash != "" && hash != noPassword
		hash = string(spec.PasswordHash)
	}
	if spec.Locked != nil {
		locked = *spec.Locked
	}
	switch {
	case hash == unlocked(current) && locked == strings.HasPrefix(current, lockMark):
		return current
	case locked:
		return lockMark + hash
	}
	return cmp.Or(hash, noPassword)
}
