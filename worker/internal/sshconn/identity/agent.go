package identity

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// agentCalls bounds the calls under way: an agent answers one at a time, and has a short backlog.
const agentCalls = 16

// agentClient connects for each call, so an agent that is restarted or hangs spoils only that call.
type agentClient struct {
	ctx     context.Context
	socket  string
	timeout time.Duration
	turns   chan struct{}
	// unsigned is where a failure to sign is left.
	unsigned *error
}

func (a agentClient) call(do func(agent.ExtendedAgent) error) error {
	select {
	case a.turns <- struct{}{}:
		defer func() { <-a.turns }()
	case <-a.ctx.Done():
		return a.ctx.Err()
	}
	ctx, cancel := context.WithTimeout(a.ctx, a.timeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", a.socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err = do(agent.NewClient(conn)); err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer within %v", a.timeout)
	}
	return err
}

func (a agentClient) signers() (signers []ssh.Signer, err error) {
	err = a.call(func(client agent.ExtendedAgent) error {
		keys, err := client.List()
		for _, listed := range keys {
			if key, err := ssh.ParsePublicKey(listed.Blob); err == nil {
				signers = append(signers, agentSigner{a, key})
			}
		}
		return err
	})
	return signers, err
}

// agentSigner is a key or certificate that the agent holds.
type agentSigner struct {
	agent agentClient
	key   ssh.PublicKey
}

func (s agentSigner) PublicKey() ssh.PublicKey { return s.key }

func (s agentSigner) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(random, data, "")
}

func (s agentSigner) SignWithAlgorithm(_ io.Reader, data []byte, algorithm string) (signature *ssh.Signature, err error) {
	var flags agent.SignatureFlags
	switch algorithm {
	case ssh.KeyAlgoRSASHA256:
		flags = agent.SignatureFlagRsaSha256
	case ssh.KeyAlgoRSASHA512:
		flags = agent.SignatureFlagRsaSha512
	}
	err = s.agent.call(func(client agent.ExtendedAgent) (err error) {
		signature, err = client.SignWithFlags(s.key, data, flags)
		return err
	})
	*s.agent.unsigned = err
	return signature, err
}
