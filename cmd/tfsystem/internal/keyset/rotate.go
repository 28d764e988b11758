package keyset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
)

// DefaultGrace is time enough to hand out the new folders, with a weekend between.
const DefaultGrace = 7 * 24 * time.Hour

// Rotate makes a new login for each of the roles that are named, and a new pool key for keys.Pool.
func (e *Editor) Rotate(ctx context.Context, names []string, grace time.Duration) error {
	return e.locked(ctx, keys.Roles, func() error {
		if roles := rolesAmong(names); len(roles) > 0 {
			if err := e.rotateLogins(ctx, roles, grace); err != nil {
				return err
			}
		}
		if slices.Contains(names, keys.Pool) {
			if err := e.Set.RotatePool(); err != nil {
				return err
			}
			e.Out.Line("Added a pool key to the folders worker and provider, to those of people, and to each commands.xk in the set.")
		}
		e.Out.Line("Copy the folders that changed to the machines that use them. Running workers take them up by themselves.")
		return nil
	})
}

func rolesAmong(names []string) []keys.Role {
	return slices.DeleteFunc(slices.Clone(keys.Roles), func(role keys.Role) bool { return !slices.Contains(names, string(role)) })
}

func (e *Editor) rotateLogins(ctx context.Context, roles []keys.Role, grace time.Duration) error {
	if err := e.prepare(ctx); err != nil {
		return err
	}
	for _, role := range roles {
		if err := e.Set.Stage(role); err != nil {
			return err
		}
	}
	if err := e.checkAdmitted(ctx, roles); err != nil {
		return fmt.Errorf("the roles keep their logins for now; run this again to finish: %w", err)
	}
	for _, role := range roles {
		if err := e.Set.Install(role); err != nil {
			return err
		}
		end, err := e.endOldLogins(role, grace)
		if err != nil {
			return err
		}
		e.Out.Line("Put a new login in the folder %s. The old one %s.", role, end)
	}
	return e.publish(ctx)
}

// checkAdmitted tells the brokers of the logins that wait, and tries each on every node.
func (e *Editor) checkAdmitted(ctx context.Context, roles []keys.Role) error {
	// A credentials file says that the servers know their users by other keys.
	if err := e.merge(ctx); err != nil || e.isOffline() || e.brokers.CredentialsFile != "" {
		return err
	}
	var away []string
	for _, role := range roles {
		next := e.brokers
		next.Keys = e.Set.Next(role)
		var err error
		if away, err = server.CheckAdmitted(next); err != nil {
			return errors.Join(err, errors.New("a NATS cluster of your own needs tfsystem keys users and a reload, and a broker of 0.1.0 the folder broker and SIGHUP"))
		}
	}
	for _, url := range away {
		e.Out.Note(url + " does not answer. If it is a tfsystem broker, it learns of the change before it admits anyone.")
	}
	return nil
}

// endOldLogins sets no clock running while it is unknown when the brokers will admit the new login.
func (e *Editor) endOldLogins(role keys.Role, grace time.Duration) (when string, err error) {
	switch {
	case grace == 0:
		return "is retired", e.Set.Retire(role)
	case e.isOffline():
		return "works until you run tfsystem keys retire", nil
	}
	end, err := e.Set.Expire(role, grace)
	return "works until " + output.Time(end) + ", or until you run tfsystem keys retire", err
}

// Retire stops accepting all but the newest login of each role.
func (e *Editor) Retire(ctx context.Context, names []string) error {
	return e.locked(ctx, rolesAmong(names), func() error {
		if err := e.prepare(ctx); err != nil {
			return err
		}
		for _, role := range rolesAmong(names) {
			if err := e.Set.Retire(role); err != nil {
				return err
			}
			e.Out.Line("Only the newest login of %s is now accepted.", role)
		}
		return e.publish(ctx)
	})
}
