package broker

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

// This file is the part of a localLog that talks to the providers that are running.

func (l *localLog) queues(context.Context) []*link {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.live, func(_ string, queue *link) bool { return queue.conn.IsClosed() })
	stores, _, _ := listStores(l.dataDir)
	for _, s := range stores {
		l.connect(s)
	}
	return slices.Collect(maps.Values(l.live))
}

// connect returns nil unless the store is in use.
func (l *localLog) connect(s store) *link {
	url, err := os.ReadFile(s.file(urlFile))
	if err != nil || !s.isLocked() { // The port of a provider that was killed may be another program's by now.
		return nil
	}
	if l.live[string(url)] == nil {
		if queue, err := dialEmbedded(string(url), embeddedKeys(l.dataDir).Folder(keys.Provider)); err == nil {
			l.live[string(url)] = queue
		}
	}
	return l.live[string(url)]
}

func (l *localLog) Workers(ctx context.Context) (workers []schemas.Worker, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	stores, _, err := listStores(l.dataDir)
	for _, s := range stores {
		var worker schemas.Worker
		described, _ := os.ReadFile(s.file(inUseFile))
		if queue := l.connect(s); queue != nil && json.Unmarshal(described, &worker) == nil {
			asking, cancel := context.WithTimeout(ctx, firstAttempt)
			if jobs, err := queue.js.Stream(asking, jobsStream); err == nil {
				worker.InTouch, worker.Running = true, int(jobs.CachedInfo().State.Msgs)
			}
			cancel()
			workers = append(workers, worker)
		}
	}
	return workers, err
}

func (l *localLog) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, queue := range l.live {
		queue.close()
	}
}
