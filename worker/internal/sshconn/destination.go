package sshconn

import (
	"context"

	"terraform.local/tfsystem/schemas"
)

// Destination is the same for all targets that lead to one address by one way, whatever their names and users. It dials nothing.
func (p *Pool) Destination(ctx context.Context, target schemas.Target, settings schemas.SSH) (string, error) {
	route, err := p.route(ctx, target, settings)
	if err != nil {
		return "", err
	}
	place := route.logins[0].Trust.Address()
	for hop := route.logins[0].Jump; hop != nil; hop = hop.logins[0].Jump {
		place += " via " + hop.logins[0].Trust.Address()
	}
	return place, nil
}
