package broker

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker/internal/blockfile"
	"terraform.local/tfsystem/schemas"
)

// objectOf names the object of the content bucket that an event refers to, if any.
func objectOf(event *schemas.Event) string {
	if event == nil || event.Claim == nil || event.Claim.SealedSpec == nil {
		return ""
	}
	return event.Claim.SealedSpec.Object
}

func (l *localLog) Prune(ctx context.Context, drop func(*schemas.Event) bool) (deleted int, err error) {
	stores, release, err := holdStores(l.dataDir)
	if err != nil {
		return 0, err
	}
	release()
	for _, s := range stores {
		if err := s.recover(ctx); err != nil {
			return deleted, err
		}
		if lock := s.tryLock(); lock != nil {
			count, err := s.prune(ctx, drop)
			if err = errors.Join(err, lock.Close()); err != nil {
				return deleted, err
			}
			deleted += count
		}
	}
	return deleted, nil
}

// prune relies on each store holding the objects that its own claims refer to.
func (s store) prune(ctx context.Context, drop func(*schemas.Event) bool) (deleted int, err error) {
	var verdicts []bool
	needed := map[string]bool{}
	err = s.eachRecord(eventsStream, func(record blockfile.Record) error {
		entry, err := parseEntry("", record.Data, expiryIn(record.Header))
		keep := entry.Event != nil && !drop(entry.Event)
		if verdicts = append(verdicts, keep); keep {
			needed[objectOf(entry.Event)] = true
		} else {
			deleted++
		}
		return errors.Join(err, ctx.Err())
	})
	if err != nil || deleted == 0 {
		return 0, err
	}
	kept, next := len(verdicts)-deleted, -1
	if err := s.thin(ctx, kept, func(blockfile.Record) bool { next++; return verdicts[next] }); err != nil || kept == 0 {
		return deleted, err
	}
	objects, err := s.objects()
	if err != nil || len(objects) == 0 {
		return deleted, err
	}
	subjects, content := map[string]bool{}, bucket{name: contentBucket}
	for name, info := range objects {
		subjects[content.infoSubject(name)], subjects[content.chunkSubject(info.NUID)] = needed[name], needed[name]
	}
	return deleted, s.rewrite(ctx, objectsConfig(contentBucket), func(record blockfile.Record) bool { return subjects[string(record.Subject)] })
}

// objects describes the whole objects of a store's content bucket.
func (s store) objects() (map[string]jetstream.ObjectInfo, error) {
	objects := map[string]jetstream.ObjectInfo{}
	err := s.eachRecord(objectStream(contentBucket), func(record blockfile.Record) error {
		var info jetstream.ObjectInfo
		if strings.HasPrefix(string(record.Subject), infoPrefix(contentBucket)) && json.Unmarshal(record.Data, &info) == nil {
			objects[info.Name] = info
		}
		return nil
	})
	return objects, err
}

func (l *localLog) object(ctx context.Context, name string) (data []byte, err error) {
	stores, release, err := holdStores(l.dataDir)
	if err != nil {
		return nil, err
	}
	defer release()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range slices.Backward(stores) {
		if _, known := l.objects[s][name]; !known && (l.objects[s] == nil || !exists(s.file(fullFile))) {
			if l.objects[s], err = s.objects(); err != nil {
				return nil, err
			}
		}
		if info, found := l.objects[s][name]; found {
			chunks := (&bucket{name: contentBucket}).chunkSubject(info.NUID)
			err := s.eachRecord(objectStream(contentBucket), func(record blockfile.Record) error {
				if string(record.Subject) == chunks {
					data = append(data, record.Data...)
				}
				return ctx.Err()
			})
			return data, err
		}
	}
	return nil, nil
}

func (s sharedLog) Prune(ctx context.Context, drop func(*schemas.Event) bool) (deleted int, err error) {
	unfinished := map[string]bool{}
	queued := func() error {
		return (&Log{s}).Queued(ctx, Filter{}, func(job *schemas.Job) error {
			unfinished[job.ID] = true
			return nil
		})
	}
	if err := queued(); err != nil {
		return 0, err
	}
	deleting, stop := errgroup.WithContext(ctx)
	deleting.SetLimit(burst / 4)
	needed := map[string]bool{}
	err = s.scan(stop, Filter{}, func(entry Entry, sequence uint64) error {
		if entry.Event != nil && (unfinished[entry.Event.Job] || !drop(entry.Event)) {
			needed[objectOf(entry.Event)] = true
			return nil
		}
		deleted++
		deleting.Go(func() error { return s.deleteEvent(stop, sequence) })
		return nil
	}, nil)
	if failed := deleting.Wait(); failed != nil || err != nil {
		return deleted, errors.Join(failed, err)
	}
	// A job under way may have found its content stored, and not yet claimed it.
	if err := queued(); err != nil || len(unfinished) > 0 {
		return deleted, err
	}
	return deleted, s.pruneObjects(ctx, needed)
}

func (s sharedLog) deleteEvent(ctx context.Context, sequence uint64) error {
	return s.link.persist(ctx, func(ctx context.Context) error {
		err := s.link.events.DeleteMsg(ctx, sequence)
		if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
			if _, lookup := s.link.events.GetMsg(ctx, sequence); errors.Is(lookup, jetstream.ErrMsgNotFound) {
				return nil // It has expired, or an earlier try went through.
			}
		}
		return err
	})
}

func (s sharedLog) pruneObjects(ctx context.Context, needed map[string]bool) error {
	content := s.link.content
	stream, err := content.stream(ctx)
	if err != nil {
		return err
	}
	descriptions := objectReader{ctx: ctx, link: s.link, stream: stream, subject: infoPrefix(contentBucket) + ">"}
	for {
		if err := descriptions.fetch(); errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		var info jetstream.ObjectInfo
		if json.Unmarshal(descriptions.unread, &info) == nil && !needed[info.Name] {
			if err := content.removeAs(ctx, info.Name, info.NUID); err != nil {
				return err
			}
		}
	}
}
