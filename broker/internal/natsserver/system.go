package natsserver

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// ConnectSystem logs in to the system account of a shared queue's node, until that closes. The login is in no file.
func (s *Server) ConnectSystem() (*nats.Conn, error) {
	user, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	public, err := user.PublicKey()
	if err != nil {
		return nil, err
	}
	s.system.Store(&public)
	conn, err := nats.Connect("", nats.Nkey(public, user.Sign), nats.InProcessServer(s.NATS), nats.MaxReconnects(-1))
	if err == nil {
		context.AfterFunc(s.Conn.Alive, conn.Close)
	}
	return conn, err
}
