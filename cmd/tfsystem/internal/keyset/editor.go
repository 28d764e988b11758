package keyset

import (
	"context"
	"errors"
	"fmt"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
)

// An Editor changes a set of keys, and tells its brokers.
type Editor struct {
	Set keys.Set
	Out *output.Console

	// brokers has no URL if none is known.
	brokers broker.Remote
	// named says that the URL is the user's, and not yet remembered.
	named bool
}

// Reach says where the brokers are. Without a URL, they are those that the set knows of.
func (e *Editor) Reach(brokers broker.Remote) {
	e.brokers, e.named = brokers, brokers.URL != ""
	e.brokers.Keys = e.Set.Folder(keys.Broker)
	if !e.named {
		e.brokers.URL = e.Set.Brokers()
	}
}

func (e *Editor) isOffline() bool { return e.brokers.URL == "" }

// locked makes a change while no other command does. It needs the folders of the broker and of some other roles.
func (e *Editor) locked(ctx context.Context, needed []keys.Role, change func() error) error {
	if err := checkWritable(e.Set, append([]keys.Role{keys.Broker}, needed...)...); err != nil {
		return err
	}
	lock, err := e.Set.Lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

// merge gives the set and the brokers, if any are known, the same roster.
func (e *Editor) merge(ctx context.Context) error {
	roster, err := e.Set.Roster()
	if err != nil || e.isOffline() {
		return err
	}
	if roster, err = server.MergeRoster(ctx, e.brokers, roster); err != nil {
		return err
	}
	if e.named {
		e.named = false
		if err := e.Set.Remember(e.brokers.String()); err != nil {
			e.Out.Note("Give --server next time too, since the set cannot keep it: " + err.Error())
		}
	}
	return e.Set.Record(roster)
}

// prepare learns what the brokers know before a change, which another copy of the set may have told them.
func (e *Editor) prepare(ctx context.Context) error {
	err := e.merge(ctx)
	if err != nil && !e.isOffline() {
		return fmt.Errorf("%w; nothing was changed, and --offline changes only the folder", err)
	}
	return err
}

// publish tells the brokers of a change, and the user whether that has happened.
func (e *Editor) publish(ctx context.Context) error {
	switch err := e.merge(ctx); {
	case err != nil:
		return errUntold(err)
	case e.isOffline():
		e.Out.Note("No broker was told, so this may not be in effect yet. A broker that reads this folder takes it up by itself.",
			"For any other, run tfsystem keys sync with --server, or copy the folder broker to one of the nodes.")
	default:
		e.Out.Line("The brokers at %s have the change.", e.brokers)
	}
	if ca, _ := e.Set.Folder(keys.Broker).CA(); ca == nil {
		e.Out.Note("On a NATS cluster of your own, now print tfsystem keys users again and reload the servers.")
	}
	return nil
}

func errUntold(cause error) error {
	return fmt.Errorf("the folder is changed, but the brokers were not told, so run tfsystem keys sync once they answer: %w", cause)
}

// Sync gives the set and the brokers the same roster.
func (e *Editor) Sync(ctx context.Context) error {
	if e.isOffline() {
		return errors.New("name the brokers with --server or " + broker.URLVariable)
	}
	return e.locked(ctx, nil, func() error {
		err := e.merge(ctx)
		if err == nil {
			e.Out.Line("%s and the brokers at %s know the same logins.", e.Set, e.brokers)
		}
		return err
	})
}
