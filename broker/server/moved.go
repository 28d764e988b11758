// Package server runs one node of a shared queue.
package server

import (
	"context"

	"terraform.local/tfsystem/broker"
)

// TEMPORARY: these stand for the code that is to move here.
type (
	Server = broker.Server
	Config = broker.ServerConfig
	Layout = broker.Layout
)

const (
	DefaultMaxJobs = broker.DefaultMaxJobs
	DefaultAccount = broker.DefaultAccount
)

var (
	Start          = broker.StartServer
	AccountsConfig = broker.AccountsConfig
	SetUp          = func(ctx context.Context, remote broker.Remote, layout Layout) error { return remote.SetUp(ctx, layout) }
)
