package sshconn

import "testing"

func TestFirst(t *testing.T) {
	c, h := newClient(t), rootless(t)
	t.Log(c.connect(at(h), keyOf(h)).Machine, read(t, c.home+"/.ssh/known_hosts"))
}
