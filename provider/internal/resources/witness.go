package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var witness = lifecycle.Witness

// witnessOf is a memo's witness, if that is of the configured version.
func witnessOf(configured types.Int64, written *int64, witness string) string {
	if !types.Int64PointerValue(written).Equal(configured) {
		return ""
	}
	return witness
}

func (f *file) Secret(memo fileMemo) lifecycle.Secret {
	if !isKnown(f.ContentWO) || ensureOf(f.Ensure) == schemas.Absent {
		return lifecycle.Secret{}
	}
	return lifecycle.Secret{
		Attribute: "content_wo", Drift: "content", Digest: f.inline().Digest(),
		Witness: witnessOf(f.ContentWOVersion, memo.Version, memo.Witness),
	}
}

func (u *user) Secret(memo userMemo) lifecycle.Secret {
	if !isKnown(u.PasswordHash) || u.isAbsent() {
		return lifecycle.Secret{}
	}
	return lifecycle.Secret{
		Attribute: "password_hash_wo", Drift: "password", Digest: kinds.PasswordDigest(u.PasswordHash.ValueString()),
		Witness: witnessOf(u.PasswordHashVersion, memo.Version, memo.Witness),
	}
}
