package broker

import (
	"context"
	"crypto/hmac"
	"encoding/base64"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker/internal/fresh"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

// A login signs its session's key once, and that key has signed each job anyway. So neither side
// makes or checks a public-key signature for each job, and the proof holds on any NATS server.

const (
	// rosterMaxAge is how long after a revocation a queued job of that key may still start.
	rosterMaxAge = time.Second
	// maxSessions bounds the proofs that a worker remembers.
	maxSessions = 4096
)

// A sessionProof is a login's signature of a client's key.
type sessionProof struct{ login, sessionKey, signature string }

// sign sets the headers that tie a job to the client's key, and that to its login.
func (c *Client) sign(header nats.Header, job []byte, poolKey string) error {
	signature, err := c.key.Sign(job, poolKey)
	if err != nil {
		return err
	}
	header.Set(wire.SignatureHeader, signature)
	login := c.conn.Login()
	if login == nil {
		return nil
	}
	proof := c.proof.Load()
	if proof == nil || proof.login != login.Public {
		signed, err := login.Sign(wire.SessionStatement(c.key.Public))
		if err != nil {
			return err
		}
		proof = &sessionProof{login.Public, c.key.Public, base64.RawURLEncoding.EncodeToString(signed)}
		c.proof.Store(proof)
	}
	header.Set(wire.LoginHeader, proof.login)
	header.Set(wire.ProofHeader, poolKey+" "+proof.signature)
	return nil
}

func (p sessionProof) isValid() bool {
	signature, err := base64.RawURLEncoding.DecodeString(p.signature)
	if err != nil || !nkeys.IsValidPublicUserKey(p.login) {
		return false
	}
	public, err := nkeys.FromPublicKey(p.login)
	return err == nil && public.Verify(wire.SessionStatement(p.sessionKey), signature) == nil
}

// submitters tells a worker of a shared queue whose key each job came with, and whether that still counts.
type submitters struct {
	witnesses keys.Witnesses
	// required refuses the jobs that have no known submitter.
	required bool
	roster   atomic.Pointer[keys.Roster]
	read     *fresh.Reader

	mu sync.Mutex
	// proven has when each proof was first found valid.
	proven map[sessionProof]time.Time
}

func newSubmitters(conn *natsconn.Conn, witnesses keys.Witnesses, required bool) *submitters {
	s := &submitters{witnesses: witnesses, required: required, proven: map[sessionProof]time.Time{}}
	s.roster.Store(&keys.Roster{})
	s.read = fresh.NewReader(func(ctx context.Context) error {
		stored, _, err := conn.ReadRoster(ctx)
		s.roster.Store(new(stored.Merge(*s.roster.Load())))
		return err
	})
	return s
}

// identify leaves the name empty for a key that the queue's roster lacks, as before its brokers are upgraded.
func (s *submitters) identify(ctx context.Context, ring *keyring, job *schemas.Job, message jetstream.Msg) (submitter schemas.Submitter, err error) {
	if key := message.Headers().Get(wire.LoginHeader); key != "" {
		seen, err := s.verify(ring, job, message)
		if err != nil {
			return submitter, schemas.Failf(schemas.CodeInvalid, "the job is refused: %v", err)
		}
		if s.login(key).Name == "" {
			if err := s.read.Since(ctx, seen); err != nil {
				return schemas.Submitter{Key: key}, errNoRoster(err)
			}
		}
		submitter = schemas.Submitter{Name: s.login(key).Name, Key: key}
	}
	if s.required && submitter.Name == "" {
		return submitter, schemas.Failf(schemas.CodeForbidden,
			"the job is refused: this worker runs only those that a known key has signed; use tfsystem submit, or tell the queue of the key with tfsystem keys sync")
	}
	return submitter, nil
}

func (s *submitters) login(key string) keys.Login { return (*s.roster.Load())[key] }

func errNoRoster(cause error) error {
	return schemas.Failf(schemas.CodeCanceled, "not started, since the queue's logins cannot be read: %v", cause)
}

// verify checks that a job is from the login that it names, and returns when that was first seen to submit.
func (s *submitters) verify(ring *keyring, job *schemas.Job, message jetstream.Msg) (seen time.Time, err error) {
	header := message.Headers()
	login := header.Get(wire.LoginHeader)
	if witnessed := header.Get(wire.WitnessHeader); witnessed != "" {
		signature, err := base64.RawURLEncoding.DecodeString(witnessed)
		if err != nil || !s.witnesses.Signed(wire.WitnessStatement(login, message.Data()), signature) {
			return seen, errors.New("no broker that this worker's ca.pem trusts has vouched for its submitter")
		}
		return time.Now(), nil
	}
	poolKey, signature, _ := strings.Cut(header.Get(wire.ProofHeader), " ")
	key, err := ring.find(poolKey)
	if err != nil {
		return seen, err
	}
	want, err := key.Sign(message.Data(), job.ReplyKey)
	if err != nil || !hmac.Equal([]byte(want), []byte(header.Get(wire.SignatureHeader))) {
		return seen, errNotSigned
	}
	return s.checkProof(sessionProof{login, job.ReplyKey, signature})
}

var errNotSigned = errors.New("it names a submitter who has not signed it; use tfsystem submit")

func (s *submitters) checkProof(proof sessionProof) (seen time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seen, known := s.proven[proof]; known {
		return seen, nil
	}
	if !proof.isValid() {
		return seen, errNotSigned
	}
	if len(s.proven) == maxSessions {
		clear(s.proven)
	}
	s.proven[proof] = time.Now()
	return s.proven[proof], nil
}

// checkRevocation keeps the queued jobs of a revoked key from starting. After a role's rotation,
// those go on whose client still says that it waits, which it can only do with a good key.
func (d *Delivery) checkRevocation() error {
	if d.submitter.Key == "" {
		return nil
	}
	s := d.queue.submitters
	if err := s.read.Since(d.ctx, time.Now().Add(-rosterMaxAge)); err != nil && d.ctx.Err() == nil {
		return errNoRoster(err)
	}
	if login := s.login(d.submitter.Key); login.IsRevoked() && (!login.IsShared() || !d.hasClient()) {
		return schemas.Failf(schemas.CodeForbidden, "not started, since the key of %s has been revoked; submit it again with another", login.Name)
	}
	return nil
}

// checkClaimant keeps a job from running under the claim of another's that has the same id.
func (d *Delivery) checkClaimant() error {
	if d.claimant.Key != "" && d.claimant.Key != d.submitter.Key {
		return errEnded
	}
	return nil
}
