package natsserver

import (
	"encoding/base64"
	"math"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker/keys"
)

// Access is how a node of a shared queue knows its clients.
type Access struct {
	// RoleOf returns the role of a public key, which is empty if it is refused. It fails if that cannot be told now.
	RoleOf  func(key string) (keys.Role, error)
	Witness keys.Witness
}

// authenticator takes the place of users in the configuration. To change those takes a reload, which
// takes the accounts' imports apart for a moment and so loses the requests of clients that it does not concern.
type authenticator struct{ *Server }

// Check implements natsd.Authentication.
func (a authenticator) Check(client natsd.ClientAuthentication) bool {
	key := client.GetOpts().Nkey
	if client.Kind() != natsd.CLIENT || !holdsKey(client) {
		return false
	}
	if key == a.self {
		client.RegisterUser(&natsd.User{Account: a.NATS.GlobalAccount()})
		return true
	}
	if system := a.system.Load(); system != nil && key == *system {
		client.RegisterUser(&natsd.User{Account: a.NATS.SystemAccount()})
		return true
	}
	role, err := a.access.RoleOf(key)
	if err != nil {
		// A client takes a refusal for final. After a hang-up it tries another node.
		_ = a.NATS.DisconnectClientByID(client.GetID())
	}
	if role == "" {
		return false
	}
	user := &natsd.User{Account: a.NATS.GlobalAccount()}
	if isGuest(role) {
		if user.Account, err = a.NATS.LookupAccount(accounts{home: DefaultAccount}.nameOf(role)); err != nil {
			return false
		}
	}
	if allowed := permissionsOf(role); allowed != nil {
		user.Permissions = &natsd.Permissions{
			Publish: &natsd.SubjectPermission{Allow: allowed.publish}, Subscribe: &natsd.SubjectPermission{Allow: allowed.subscribe},
		}
	}
	client.RegisterUser(user)
	return true
}

// holdsKey reports whether a client has signed the server's nonce with the key that it names.
func holdsKey(client natsd.ClientAuthentication) bool {
	options := client.GetOpts()
	signature, err := base64.RawURLEncoding.DecodeString(options.Sig)
	if err != nil {
		signature, err = base64.StdEncoding.DecodeString(options.Sig) // NATS takes both.
	}
	if err != nil || len(client.GetNonce()) == 0 || !nkeys.IsValidPublicUserKey(options.Nkey) {
		return false
	}
	public, err := nkeys.FromPublicKey(options.Nkey)
	return err == nil && public.Verify(client.GetNonce(), signature) == nil
}

// Disconnect closes the connections of some logins, and no other. RoleOf must refuse them already.
func (s *Server) Disconnect(logins keys.Roster) error {
	open, err := s.NATS.Connz(&natsd.ConnzOptions{Username: true, Limit: math.MaxInt32})
	if err != nil {
		return err
	}
	for _, conn := range open.Conns {
		if _, ended := logins[conn.AuthorizedUser]; ended {
			_ = s.NATS.DisconnectClientByID(conn.Cid) // It may have just gone.
		}
	}
	return nil
}
