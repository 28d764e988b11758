package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"terraform.local/tfsystem/schemas"
)

// Ownership is the mode, owner and group that a spec wants. What is unset is not managed.
type Ownership struct {
	Mode  *schemas.Mode `json:"mode,omitempty"`
	Owner string        `json:"owner,omitempty"`
	UID   *int64        `json:"uid,omitempty"`
	Group string        `json:"group,omitempty"`
	GID   *int64        `json:"gid,omitempty"`
}

func checkID(id *int64) error {
	if id != nil && (*id < 0 || *id > schemas.MaxID) {
		return fmt.Errorf("must be from 0 to %d", int64(schemas.MaxID))
	}
	return nil
}

func (o Ownership) validate() error {
	switch {
	case o.Owner != "" && o.UID != nil:
		return schemas.Field("uid", errors.New("conflicts with owner"))
	case o.Group != "" && o.GID != nil:
		return schemas.Field("gid", errors.New("conflicts with group"))
	}
	return cmp.Or(
		schemas.Optional("owner", o.Owner, schemas.CheckAccountName), schemas.Field("uid", checkID(o.UID)),
		schemas.Optional("group", o.Group, schemas.CheckAccountName), schemas.Field("gid", checkID(o.GID)),
	)
}

func (o Ownership) drift(found schemas.Owned) (drift []string) {
	if o.Mode != nil && *o.Mode != found.Mode {
		drift = append(drift, "mode "+found.Mode.String())
	}
	if o.Owner != "" && o.Owner != found.Owner || o.UID != nil && *o.UID != found.UID {
		drift = append(drift, "owner "+cmp.Or(found.Owner, strconv.FormatInt(found.UID, 10)))
	}
	if o.Group != "" && o.Group != found.Group || o.GID != nil && *o.GID != found.GID {
		drift = append(drift, "group "+cmp.Or(found.Group, strconv.FormatInt(found.GID, 10)))
	}
	return drift
}
