package resources

import (
	"strconv"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/schemas/kinds"
)

type acl struct {
	declare.Base[kinds.ACL, kinds.ACLState, declare.NoMemo]
}

func (a *acl) Identity() []string {
	identity := []string{strconv.FormatBool(a.Spec.Default)}
	for _, entry := range a.Spec.Parsed() {
		identity = append(identity, string(entry.Tag))
	}
	return identity
}
