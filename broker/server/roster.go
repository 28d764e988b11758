package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
)

// AccountsConfig returns what the accounts block of a nats-server needs for the logins that a broker's folder admits.
// home names the account that holds the streams.
func AccountsConfig(folder keys.Folder, home string) (string, error) {
	listed, badLists := readListed(folder)
	roster, badRoster := folder.Roster()
	if err := cmp.Or(badLists, badRoster); err != nil {
		return "", err
	}
	logins := natsserver.Logins{}
	for _, login := range roster.Admitted(listed).Sorted() {
		logins[login.Role] = append(logins[login.Role], login.Key)
	}
	if len(logins) == 0 {
		return "", errors.New("every login has been revoked, and NATS would then admit anyone; run tfsystem keys rotate")
	}
	return logins.Config(home, roster), nil
}

// ReadRoster returns the logins that a queue knows of.
func ReadRoster(ctx context.Context, r broker.Remote) (roster keys.Roster, err error) {
	err = withRoster(ctx, r, func(ctx context.Context, conn *natsconn.Conn) (err error) {
		roster, _, err = conn.ReadRoster(ctx)
		return err
	})
	return roster, err
}

// MergeRoster adds logins to those that a queue knows of, and returns them all. It takes the broker's role.
// From then on no node refuses a new login, and those that are in touch disconnect a revoked one within a second.
func MergeRoster(ctx context.Context, r broker.Remote, own keys.Roster) (merged keys.Roster, err error) {
	err = withRoster(ctx, r, func(ctx context.Context, conn *natsconn.Conn) (err error) {
		merged, err = conn.MergeRoster(ctx, own)
		return err
	})
	return merged, err
}

func withRoster(ctx context.Context, r broker.Remote, use func(context.Context, *natsconn.Conn) error) error {
	return natsconn.Dialer(r).Open(ctx, keys.Broker, func(ctx context.Context, conn *natsconn.Conn) (err error) {
		defer conn.Close()
		if conn.Pools, err = conn.Stream(ctx, wire.PoolsStream); err != nil {
			return err
		}
		return use(ctx, conn)
	})
}

// CheckAdmitted logs in at each of the servers, and fails if one refuses. It returns those that did not answer.
func CheckAdmitted(r broker.Remote) (away []string, err error) {
	for _, one := range natsconn.Dialer(r).Servers() {
		if err := one.TryLogin(); natsconn.IsUnavailable(err) {
			away = append(away, one.String())
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", one, err)
		}
	}
	return away, nil
}
