package remote

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestARecordStaysInMemoryOnlyWhileItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache recordCache
		isKeptAfter := func(pause time.Duration) bool {
			time.Sleep(pause)
			runtime.GC()
			return cache.current.Value() != nil
		}
		cache.store()
		if !isKeptAfter(recordRetention / 2) {
			t.Fatal("the next job would read the record again")
		}
		held := cache.store()
		if !isKeptAfter(2*recordRetention) || cache.store() != held {
			t.Fatal("a long job and a new one would have different records")
		}
		if isKeptAfter(2 * recordRetention) {
			t.Fatal("an idle connection keeps its record")
		}
	})
}
