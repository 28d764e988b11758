package sshconfig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas/sshsyntax"
)

const execTimeout = 30 * time.Second

// applies tests a block's header. An error means that there is no telling.
func (r *resolver) applies(header line) (bool, error) {
	switch {
	case header.err != nil:
		return false, header.err
	case header.keyword == "host" && r.config.spelled[r.name]:
		return sshsyntax.Matches(header.words, r.name), nil
	case header.keyword == "host":
		// ssh heeds case here, but nobody means WEB1 and web1 to differ unless they spell out both.
		patterns := make([]string, len(header.words))
		for i, word := range header.words {
			patterns[i] = strings.ToLower(word)
		}
		return sshsyntax.Matches(patterns, strings.ToLower(r.name)), nil
	case header.keyword == "match":
		return r.match(header.words)
	}
	return true, nil
}

func (r *resolver) match(words []string) (bool, error) {
	var doubt error
	for len(words) > 0 {
		criterion, argument, joined := strings.Cut(words[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(criterion), "!")
		words = words[1:]
		if !joined && criterion != "all" && criterion != "final" && criterion != "canonical" {
			if len(words) == 0 {
				return false, fmt.Errorf("%q lacks its argument", criterion)
			}
			argument, words = words[0], words[1:]
		}
		if criterion == "exec" && doubt != nil {
			continue // ssh might not run it
		}
		if holds, err := r.test(criterion, argument); err != nil {
			doubt = err
		} else if holds == negated {
			return false, nil
		}
	}
	return doubt == nil, doubt
}

func (r *resolver) test(criterion, argument string) (bool, error) {
	host, err := r.soFar()
	if err != nil {
		return false, err
	}
	switch criterion {
	case "all":
		return true, nil
	case "final", "canonical":
		return r.final, nil
	case "host":
		return sshsyntax.Matches(strings.Split(strings.ToLower(argument), ","), host.Name), nil
	case "originalhost":
		return sshsyntax.Matches(strings.Split(strings.ToLower(argument), ","), strings.ToLower(r.query.Alias)), nil
	case "user":
		return sshsyntax.Matches(strings.Split(argument, ","), host.User), nil
	case "localuser":
		return sshsyntax.Matches(strings.Split(argument, ","), r.config.local.User), nil
	case "tagged":
		return sshsyntax.Matches(strings.Split(argument, ","), host.tag), nil
	case "localnetwork":
		return onNetwork(argument)
	case "exec":
		command, err := expandCommand(argument, r.config.local.tokens(r.query.Alias, host))
		if err != nil {
			return false, err
		}
		return succeeds(r.ctx, command)
	}
	return false, fmt.Errorf("the Match criterion %q is not supported", criterion)
}

// onNetwork reports whether this machine has an address in one of the listed networks.
func onNetwork(list string) (bool, error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return false, err
	}
	for text := range strings.SplitSeq(list, ",") {
		_, network, err := net.ParseCIDR(text)
		if err != nil {
			return false, err
		}
		for _, address := range addresses {
			if own, ok := address.(*net.IPNet); ok && network.Contains(own.IP) {
				return true, nil
			}
		}
	}
	return false, nil
}

func succeeds(ctx context.Context, command string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, execTimeout)
	defer cancel()
	err := Shell(ctx, command).Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); err == nil || ok && exit.Exited() {
		return err == nil, nil
	}
	return false, fmt.Errorf("the command of Match exec did not finish: %w", err)
}
