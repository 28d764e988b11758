package lifecycle

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func (i *instance) contents() (file string, attributes []string) {
	if confidential, is := i.subject.model().(Confidential); is {
		return confidential.Contents()
	}
	return "", nil
}

// digestOf is salted with the thing's name, so that two imports of it agree.
func (i *instance) digestOf(text string) string {
	return schemas.PrivateDigest(Witness(i.thing(), schemas.Digest([]byte(text))))
}

// concealPrivate puts digests in place of the private content that a refresh or an import has brought into the values.
// stored are the values before that, and may be nil.
func (i *instance) concealPrivate(ctx context.Context, stored values) {
	file, attributes := i.contents()
	found := keep(attributes, func(name string) bool { return !i.values[name].IsNull() && !i.values[name].Equal(stored[name]) })
	if len(found) == 0 || os.Getenv(schemas.ShowPrivateVariable) == "1" || i.isPublic(ctx, file) {
		return
	}
	for _, name := range found {
		i.values[name] = mapTexts(i.values[name], stored[name], func(text string, was *string) string {
			if was != nil && *was == text {
				return text
			}
			return i.digestOf(text)
		})
	}
}

// isPublic reports whether everyone on every member may read a file.
func (i *instance) isPublic(ctx context.Context, file string) bool {
	if file == "" {
		return false
	}
	members := keep(slices.Sorted(maps.Keys(i.ledger.Hosts)), func(name string) bool { return i.ledger.Hosts[name].Sight.Fresh })
	question := kinds.File{Path: file, Report: kinds.FileReport{Readers: true}}
	for _, result := range i.session.do(ctx, i.request(schemas.Observe, question, members, i.toRefresh)) {
		if found, err := fromJSON[kinds.FileState](result.Before); err != nil || !found.Public {
			return false
		}
	}
	return len(members) > 0
}

// forgetKnownDrift follows concealPrivate. Where the state had the same digests before, the hosts differed only from the digests' own text.
func (i *instance) forgetKnownDrift(stored values) {
	if !i.values.object(i.ownType).Equal(stored.object(i.ownType)) {
		return
	}
	forgot := false
	for _, host := range i.ledger.Hosts {
		if host.Sight.Fresh && host.Sight.Shown {
			host.See(nil)
			forgot = true
		}
	}
	if forgot && i.isFleet() {
		i.showFleet(valuesOf(stored["fleet"]))
	}
}

// recognise puts the texts of a plan in place of the state's digests of them, so that they compare as equal.
func (i *instance) recognise(ctx context.Context, planned values) error {
	_, attributes := i.contents()
	concealed := keep(attributes, func(name string) bool { return holdsDigest(i.values[name]) })
	if len(concealed) == 0 {
		return nil
	}
	for _, name := range concealed {
		i.values[name] = mapTexts(i.values[name], planned[name], func(text string, wanted *string) string {
			if wanted != nil && schemas.IsPrivateDigest(text) && i.digestOf(*wanted) == text {
				return *wanted
			}
			return text
		})
	}
	return i.fillModel(ctx)
}

// refuseDigests keeps a digest that has found its way into the configuration, as by -generate-config-out, from being taken for content.
func (i *instance) refuseDigests(config values) (diagnostics diag.Diagnostics) {
	_, attributes := i.contents()
	for _, name := range attributes {
		if holdsDigest(config[name]) {
			diagnostics.Append(check.Invalid(path.Root(name),
				errors.New("is only the digest of private content, and cannot be applied; write the content here, or fetch it with tfsystem adopt --show-private")))
		}
	}
	return diagnostics
}

func holdsDigest(value tftypes.Value) (holds bool) {
	mapTexts(value, tftypes.Value{}, func(text string, _ *string) string {
		holds = holds || schemas.IsPrivateDigest(text)
		return text
	})
	return holds
}

// mapTexts changes a string, or each in a map. change also gets the same one of other, if that has it.
func mapTexts(value, other tftypes.Value, change func(text string, counterpart *string) string) tftypes.Value {
	has := func(v tftypes.Value) bool { return v.Type() != nil && v.IsKnown() && !v.IsNull() }
	switch {
	case !has(value):
		return value
	case value.Type().Is(tftypes.String):
		var counterpart *string
		if has(other) {
			counterpart = new(as[string](other))
		}
		return tftypes.NewValue(tftypes.String, change(as[string](value), counterpart))
	}
	var counterparts values
	if has(other) {
		counterparts = valuesOf(other)
	}
	changed := map[string]tftypes.Value{}
	for key, element := range valuesOf(value) {
		changed[key] = mapTexts(element, counterparts[key], change)
	}
	return tftypes.NewValue(value.Type(), changed)
}
