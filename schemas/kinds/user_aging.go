package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// Aging is how long an account and its password last. In a spec, what is unset is not managed.
type Aging struct {
	Expires         Expiry     `json:"expires,omitempty" attr:"importable,unadopted"`
	PasswordMaxDays *AgingDays `json:"password_max_days,omitempty" attr:"importable,unadopted"`
	PasswordMinDays *AgingDays `json:"password_min_days,omitempty" attr:"importable,unadopted"`
}

var agingDocs = catalog.Docs{
	"expires": "The day from which the account cannot be used, such as `2030-01-31`, or `never`. That holds for SSH keys too.",
	"password_max_days": "How many days a password lasts, or -1 for no limit. One that is older already must be changed at the next login, " +
		"even a login with an SSH key, and no job can do that.",
	"password_min_days": "How many days must pass between two changes of the password, or -1 for no limit.",
}

// AgingSetting is one attribute of an Aging.
type AgingSetting struct {
	Name string
	// Days is the value as chage takes it, and empty if the attribute is unset.
	Days string
	// Alone is the Aging without its other attributes.
	Alone Aging
}

// Settings are always the same three, in the same order.
func (a Aging) Settings() []AgingSetting {
	return []AgingSetting{
		{"expires", a.Expires.Day().text(), Aging{Expires: a.Expires}},
		{"password_max_days", a.PasswordMaxDays.text(), Aging{PasswordMaxDays: a.PasswordMaxDays}},
		{"password_min_days", a.PasswordMinDays.text(), Aging{PasswordMinDays: a.PasswordMinDays}},
	}
}

// Pending lists the settings that are wanted, and were not found.
func (a Aging) Pending(found Aging) (pending []AgingSetting) {
	for n, wanted := range a.Settings() {
		if wanted.Days != "" && wanted.Days != found.Settings()[n].Days {
			pending = append(pending, wanted)
		}
	}
	return pending
}

func (a Aging) or(other Aging) Aging {
	return Aging{cmp.Or(a.Expires, other.Expires), cmp.Or(a.PasswordMaxDays, other.PasswordMaxDays), cmp.Or(a.PasswordMinDays, other.PasswordMinDays)}
}

// declareAging makes each setting a thing, whose undo brings back the value that was found.
func (u User) declareAging(found Aging) (all []schemas.Declaration) {
	for n, wanted := range u.Settings() {
		if was := found.Settings()[n]; wanted.Days != "" {
			all = append(all, schemas.Declaration{
				Thing: userThing(u.Name) + "//" + wanted.Name, Wants: map[string]string{wanted.Name: wanted.Days},
				Undo: stepIf(was.Days != "" && was.Days != wanted.Days, User{Account: Account{Name: u.Name, IfMissing: SkipMissing}, Aging: was.Alone}),
			})
		}
	}
	return all
}

// AgingDays is a number in /etc/shadow, or NoLimit.
type AgingDays int64

// NoLimit is an empty field.
const NoLimit AgingDays = -1

func (d AgingDays) Check() error {
	if d < NoLimit || d > math.MaxInt32 {
		return errors.New("must be a number of days, or -1 for no limit")
	}
	return nil
}

func (d *AgingDays) text() string {
	if d == nil {
		return ""
	}
	return strconv.FormatInt(int64(*d), 10)
}

// Expiry is a date, or Never.
type Expiry string

// Never is the Expiry of most accounts.
const Never Expiry = "never"

const secondsPerDay = 24 * 60 * 60

// ExpiryOn is the inverse of Day. A day past the year 9999 is Never.
func ExpiryOn(day AgingDays) Expiry {
	date := Expiry(time.Unix(int64(day)*secondsPerDay, 0).UTC().Format(time.DateOnly))
	if date.Check() != nil {
		return Never
	}
	return date
}

// Day counts from 1970-01-01. It is nil for an Expiry that is unset or not valid.
func (e Expiry) Day() *AgingDays {
	if e == Never {
		return new(NoLimit)
	}
	date, err := time.Parse(time.DateOnly, string(e))
	if err != nil || date.Unix() < 0 {
		return nil
	}
	return new(AgingDays(date.Unix() / secondsPerDay))
}

func (e Expiry) Check() error {
	if e.Day() == nil {
		return fmt.Errorf(`must be a date from 1970 on, such as "2030-01-31", or "never", not %q`, e)
	}
	return nil
}

// CheckConfig refuses day 0, which some programs take for never.
func (e Expiry) CheckConfig() error {
	if e == ExpiryOn(0) {
		return errors.New(`is a day that some programs take for "never"; to shut the account at once, use "1970-01-02"`)
	}
	return nil
}
