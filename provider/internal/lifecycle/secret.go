package lifecycle

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// The state never has the content of a private file that a host was found to hold, or a write-only value: only a Verifier of it.

// verifiers spares a fleet from stretching one digest for every host.
var verifiers sync.Map

// Verifier lets the state recognise a secret by its digest. It is
// salted and slow, like a password hash, since the value may be easy to guess.
func Verifier(salt, digest string) string {
	compute, _ := verifiers.LoadOrStore(salt+digest, sync.OnceValue(func() string {
		key, _ := pbkdf2.Key(sha256.New, digest, []byte("tfsystem witness "+salt), 100_000, 18) // The sizes are valid.
		return base64.RawURLEncoding.EncodeToString(key)
	}))
	return compute.(func() string)()
}

// checkVersion refuses to give a host another write-only value than was written under the same version.
// Where nothing is to be written the value may differ, as an ephemeral one does in every run.
func (i *instance) checkVersion(hosts []string) error {
	wanted := i.model.secret(nil)
	if wanted.Attribute == "" || !slices.ContainsFunc(hosts, i.needsSecret) {
		return nil
	}
	for _, host := range i.Private.Hosts {
		if written := i.model.secret(host.Memo).Verifier; !host.HasLeft() && written != "" && written != Verifier(i.Private.ID, wanted.Digest) {
			return fmt.Errorf("%[1]s has changed, but %[1]s_version has not, so one version would stand for two secrets; "+
				"raise %[1]s_version to write the new value to every host, or bring back the old value", wanted.Attribute)
		}
	}
	return nil
}

func (i *instance) needsSecret(name string) bool {
	host := i.Host(name)
	if host == nil || host.HasLeft() || i.Replaced(name) {
		return true
	}
	secret, drift := i.model.secret(host.Memo), host.Observed.Drift
	return secret.Verifier == "" || slices.Contains(drift, secret.Drift) || slices.Contains(drift, schemas.DriftMissing)
}

// digestOf is salted with the resource's key, so that two imports of it agree.
func (i *instance) digestOf(text string) string {
	return schemas.PrivateDigest(Verifier(i.key(), schemas.Digest([]byte(text))))
}

// concealPrivate puts digests in place of the private content that a refresh or an import has brought into the values.
// stored are the values before that, and may be nil.
func (i *instance) concealPrivate(ctx context.Context, stored tfvalue.Values) {
	found := lists.Filter(i.Contents, func(name string) bool { return !i.Values[name].IsNull() && !i.Values[name].Equal(stored[name]) })
	if len(found) == 0 || os.Getenv(schemas.ShowPrivateVariable) == "1" || i.isPublic(ctx, i.model.ContentFile()) {
		return
	}
	for _, name := range found {
		i.Values[name] = mapTexts(i.Values[name], stored[name], func(text string, was *string) string {
			if was != nil && *was == text {
				return text
			}
			return i.digestOf(text)
		})
	}
}

// isPublic reports whether everyone on every member may read a file.
func (i *instance) isPublic(ctx context.Context, file string) bool {
	members := lists.Filter(lists.Keys(i.Private.Hosts), func(name string) bool { return i.Host(name).Observed.Fresh })
	return len(members) > 0 && len(i.readableOn(ctx, file, members)) == len(members)
}

// readableOn finds the hosts on which everyone may read a file. With an empty path there are none.
func (i *instance) readableOn(ctx context.Context, file string, hosts []string) map[string]bool {
	if file == "" {
		return nil
	}
	public := map[string]bool{}
	request := i.Request(schemas.Observe, kinds.File{Path: field.FilePath(file), Report: kinds.FileReport{Readers: true}}, hosts, i.ToRefresh)
	for name, result := range i.DoBookkeeping(ctx, request) {
		if found, err := dispatch.Decode[kinds.FileState](result.Before); err == nil && found.Public {
			public[name] = true
		}
	}
	return public
}

// forgetKnownDrift follows concealPrivate. Where the state had the same digests before, the hosts differed only from the digests' own text.
func (i *instance) forgetKnownDrift(stored tfvalue.Values) {
	if !i.sameOwn(i.Values, stored) {
		return
	}
	forgot := false
	for _, host := range i.Private.Hosts {
		if host.Observed.Fresh && host.Observed.Shown {
			host.SetDrift(nil)
			forgot = true
		}
	}
	if forgot && i.IsFleet() {
		i.RefreshAttribute()
	}
}

// resolveDigests puts the texts of a plan in place of the state's digests of them, so that they compare as equal.
func (i *instance) resolveDigests(plan tfvalue.Values) {
	concealed := lists.Filter(i.Contents, func(name string) bool { return hasDigest(i.Values[name]) })
	if len(concealed) == 0 {
		return
	}
	for _, name := range concealed {
		i.Values[name] = mapTexts(i.Values[name], plan[name], func(text string, wanted *string) string {
			if wanted != nil && schemas.IsPrivateDigest(text) && i.digestOf(*wanted) == text {
				return *wanted
			}
			return text
		})
	}
	i.model.Load(i.Values)
}

// refuseDigests keeps a digest that has found its way into the configuration, as by -generate-config-out, from being taken for content.
func (i *instance) refuseDigests(config tfvalue.Values) (diagnostics diag.Diagnostics) {
	for _, name := range i.Contents {
		if hasDigest(config[name]) {
			diagnostics.Append(report.Invalid(name,
				errors.New("is only the digest of private content, and cannot be applied; write the content here, or fetch it with tfsystem adopt --show-private"))...)
		}
	}
	return diagnostics
}

func hasDigest(value tftypes.Value) (has bool) {
	mapTexts(value, tftypes.Value{}, func(text string, _ *string) string {
		has = has || schemas.IsPrivateDigest(text)
		return text
	})
	return has
}

// mapTexts changes a string, or each in a map. change also gets the same one of other, if that has it.
func mapTexts(value, other tftypes.Value, change func(text string, counterpart *string) string) tftypes.Value {
	switch {
	case !value.IsKnown() || value.IsNull():
		return value
	case value.Type().Is(tftypes.String):
		return tftypes.NewValue(tftypes.String, change(tfvalue.As[string](value), tfvalue.As[*string](other)))
	}
	counterparts, changed := tfvalue.Of(other), map[string]tftypes.Value{}
	for key, element := range tfvalue.Of(value) {
		changed[key] = mapTexts(element, counterparts[key], change)
	}
	return tftypes.NewValue(value.Type(), changed)
}

// needsSecretRepair reports whether a refresh has found another write-only value than was written, which no spec can look for.
func (i *instance) needsSecretRepair(name string) bool {
	secret := i.model.secret(i.Host(name).Memo)
	return secret.Attribute != "" && secret.Verifier != "" && slices.Contains(i.Host(name).Observed.Drift, secret.Drift)
}
