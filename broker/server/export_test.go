package server

import "terraform.local/tfsystem/broker/internal/natsserver"

func (s *Server) Node() *natsserver.Server { return s.node }
