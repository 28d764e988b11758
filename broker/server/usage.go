package server

import (
	"context"
	"syscall"

	"terraform.local/tfsystem/broker/internal/wire"
)

// Usage is how full a node is, in bytes.
type Usage struct {
	// Stored is what its streams hold.
	Stored uint64
	// These are of the file system that has its folder. DiskFree leaves out what is reserved for root.
	DiskFree, DiskSize uint64
}

// Usage asks nothing of the other nodes.
func (s *Server) Usage() (Usage, error) {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(s.config.Dir, &disk); err != nil {
		return Usage{}, err
	}
	streams, err := s.node.NATS.Jsz(nil)
	if err != nil {
		return Usage{}, err
	}
	return Usage{Stored: streams.Store, DiskFree: disk.Bavail * uint64(disk.Bsize), DiskSize: disk.Blocks * uint64(disk.Bsize)}, nil
}

// MaxJobs is the bound on unfinished jobs that is in force, which the node that started last has set.
func (s *Server) MaxJobs(ctx context.Context) (int64, error) {
	stream, err := s.node.Conn.JS.Stream(ctx, wire.JobsStream)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().Config.MaxMsgs, nil
}
