package keyset

import (
	"context"
	"fmt"
	"strings"
	"time"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
)

// Add gives a person or a pipeline a folder.
func (e *Editor) Add(ctx context.Context, name string, role keys.Role) error {
	if err := keys.CheckName(name); err != nil {
		return err
	}
	return e.locked(ctx, []keys.Role{role}, func() error {
		if err := e.prepare(ctx); err != nil {
			return err
		}
		if err := e.Set.AddPerson(name, role); err != nil {
			return err
		}
		e.Out.Line("Made %s, with the role %s. Give that folder to %s, and to nobody else.", e.Set.Person(name), role, name)
		return e.publish(ctx)
	})
}

// Revoke ends the key of a person or a pipeline. It records that in the folder even if the brokers do not answer.
func (e *Editor) Revoke(ctx context.Context, name string) error {
	return e.locked(ctx, nil, func() error {
		// The folder comes first, so that a node which reads it need not wait for the others.
		unknown := e.Set.Revoke(name)
		if err := e.merge(ctx); err != nil && unknown != nil {
			return fmt.Errorf("%w (the brokers could not be asked: %w)", unknown, err)
		} else if err != nil {
			return errUntold(err)
		}
		// Another copy of the set may have added the name.
		if err := e.Set.Revoke(name); err != nil {
			return err
		}
		e.Out.Line("Revoked the key of %s.", strings.ToLower(name))
		return e.publish(ctx)
	})
}

// List prints the logins that the set or the brokers know of. It changes neither.
func (e *Editor) List(ctx context.Context, asJSON bool) error {
	roster, err := e.Set.Roster()
	if err != nil {
		return err
	}
	if !e.isOffline() {
		stored, err := server.ReadRoster(ctx, e.brokers)
		if err != nil {
			return fmt.Errorf("%w; --offline lists what the folder knows", err)
		}
		roster = stored.Merge(roster).At(time.Now())
	}
	return e.Out.List(asJSON, "There are no logins.", func(table *output.Table) error {
		table.Header = []string{"NAME", "ROLE", "KEY", "ADDED", "REVOKED"}
		for _, login := range roster.Sorted() {
			end := output.Time(login.Revoked)
			if !login.IsRevoked() && !login.Expires.IsZero() {
				end = "due " + output.Time(login.Expires)
			}
			if err := table.Add(login, []string{login.Name, string(login.Role), login.Key, output.Time(login.Added), end}); err != nil {
				return err
			}
		}
		return nil
	})
}
