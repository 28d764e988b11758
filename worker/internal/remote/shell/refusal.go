package shell

import (
	"strings"

	"terraform.local/tfsystem/schemas"
)

var errWrongPassword error = schemas.Failf(schemas.CodeSudo, "sudo refused the password; correct sudo_password")

const (
	wantsPassword = "sudo wants a password; set sudo_password, or give the user NOPASSWD in sudoers"
	wantsTerminal = "sudo wants a tty; turn off requiretty for the user in sudoers"
	notAllowed    = "the user may not run /bin/sh through sudo; allow it in sudoers, or log in as another user"
)

// sudoRefusals holds words of sudo and of sudo-rs, and what they mean.
var sudoRefusals = []struct{ words, message string }{
	{"password is required", wantsPassword},
	{"authentication is required", wantsPassword},
	{"must have a tty", wantsTerminal},
	{"not in the sudoers", notAllowed},
	{"not allowed to", notAllowed},
	{"may not run sudo", notAllowed},
	{"afraid I can't do that", notAllowed},
}

// explain says why a session ended before its program began, from what it last said and then printed.
func (a *Account) explain(said, user, printed string) error {
	var failure *schemas.Failure
	switch {
	case said == stepNoSudo:
		failure = schemas.Failf(schemas.CodeSudo, "sudo is not installed; install it, or log in as root")
	case said == stepNotRoot:
		failure = schemas.Failf(schemas.CodePermission, "cannot act as %s: permission denied", user)
	case said == stepRoot && user != "":
		failure = schemas.Failf(schemas.CodeHost, "cannot act as %s; check that the account exists and has not expired", user)
	case said == stepPassword && strings.Contains(printed, "incorrect password"):
		a.rejected.Store(true)
		return errWrongPassword
	case said != "" && a.sudo:
		failure = schemas.Failf(schemas.CodeSudo, "%s", sudoRefusal(printed))
	default:
		failure = schemas.Failf(schemas.CodeUnsupported,
			"the account's login shell did not start /bin/sh; check for nologin, an expired password or a ForceCommand")
	}
	return failure.WithDetail(printed)
}

func sudoRefusal(printed string) string {
	for _, refusal := range sudoRefusals {
		if strings.Contains(printed, refusal.words) {
			return refusal.message
		}
	}
	return "sudo refused to start a shell; try sudo /bin/sh on the host to see why"
}
