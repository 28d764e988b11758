package account

import (
	"context"
	"strconv"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// agingPlaces has, for each kinds.AgingSetting, its field in /etc/shadow and its option of chage.
var agingPlaces = map[string]struct {
	field  int
	option string
}{
	"password_min_days": {minDaysField, "-m"}, "password_max_days": {maxDaysField, "-M"}, "expires": {expiresField, "-E"},
}

// parseAging reads an entry of /etc/shadow. A field that is missing or no number sets no limit.
func parseAging(fields []string) kinds.Aging {
	days := func(field int) *kinds.AgingDays {
		if field < len(fields) {
			if number, err := strconv.ParseInt(fields[field], 10, 32); err == nil && number >= 0 {
				return new(kinds.AgingDays(number))
			}
		}
		return new(kinds.NoLimit)
	}
	return kinds.Aging{Expires: kinds.ExpiryOn(*days(expiresField)), PasswordMaxDays: days(maxDaysField), PasswordMinDays: days(minDaysField)}
}

// checkAging refuses, before anything is changed, limits that the host could not store.
func (c change) checkAging(ctx context.Context, pending []kinds.AgingSetting) error {
	if len(pending) == 0 {
		return nil
	}
	entry, err := c.host.Inspect(ctx, shadowFile, jobs.Want{})
	if err == nil && entry.Type == schemas.Missing {
		err = schemas.Failf(schemas.CodeUnsupported, "the host has no %s, where %s is kept; run pwconv there", shadowFile, pending[0].Name)
	}
	return err
}

func (s shadowUtils) setAging(ctx context.Context, name string, settings []kinds.AgingSetting) error {
	chage := options{"chage"}
	for _, setting := range settings {
		chage.add(true, agingPlaces[setting.Name].option, setting.Days)
	}
	return transactBriefly(ctx, s.host, "set how long it lasts", chage.on(name))
}

func (p plainFiles) setAging(ctx context.Context, name string, settings []kinds.AgingSetting) error {
	listed := false
	err := p.edit(ctx, shadowFile, func(t table) table {
		listed = t.index(name) >= 0
		for _, setting := range settings {
			if setting.Days == decimal(int64(kinds.NoLimit)) {
				setting.Days = ""
			}
			t = t.set(name, agingPlaces[setting.Name].field, setting.Days)
		}
		return t
	})
	if err == nil && !listed {
		err = schemas.Failf(schemas.CodeHost, "has no entry in %s, where %s is kept; set password_hash_wo, which makes one", shadowFile, settings[0].Name)
	}
	return err
}
