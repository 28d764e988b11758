package sshconfig

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strings"

	"golang.org/x/crypto/ssh"
)

// KnownHostsCommand is a program that prints lines of known_hosts. No shell reads its arguments.
type KnownHostsCommand struct {
	Words []string
	// Tokens are those that do not depend on the key.
	Tokens map[byte]string
}

// Output asks about the host that known_hosts calls name. Before the host has shown one, key is nil.
func (c *KnownHostsCommand) Output(ctx context.Context, name string, key ssh.PublicKey) ([]byte, error) {
	values := tokens{'H': name, 'I': "ORDER", 't': "NONE", 'f': "NONE", 'K': "NONE"}
	maps.Copy(values, c.Tokens)
	if key != nil {
		values['I'], values['t'], values['f'] = "HOSTNAME", key.Type(), ssh.FingerprintSHA256(key)
		values['K'] = base64.StdEncoding.EncodeToString(key.Marshal())
	}
	arguments := make([]string, len(c.Words)-1)
	for i, word := range c.Words[1:] {
		var err error
		if arguments[i], err = expand(word, values, true); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, execTimeout)
	defer cancel()
	var said strings.Builder
	cmd := program(ctx, c.Words[0], arguments...)
	cmd.Stderr = &said
	output, err := cmd.Output()
	if err != nil {
		return nil, errors.New(strings.TrimSuffix(fmt.Sprintf("%v: %.200s", err, strings.TrimSpace(said.String())), ": "))
	}
	return output, nil
}
