package swarm

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
)

func (h *Host) session(opening ssh.NewChannel) {
	if opening.ChannelType() != "session" {
		_ = opening.Reject(ssh.UnknownChannelType, "only sessions are simulated")
		return
	}
	channel, requests, err := opening.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	for request := range requests {
		_ = request.Reply(request.Type == "exec", nil) // A broken connection also ends the reads.
		if request.Type == "exec" {
			break
		}
	}
	if input := bufio.NewReader(channel); startUp(input, channel, channel.Stderr()) {
		serveSFTP(h.disk, input, channel)
	}
}

var markerInScript = regexp.MustCompile(`\\036([A-Z2-7]+)`)

// startUp prints what a shell would for the worker's first script, and reports whether that starts an SFTP server.
func startUp(input *bufio.Reader, stdout, stderr io.Writer) bool {
	script, _ := input.ReadString('\n')
	found := markerInScript.FindStringSubmatch(script)
	if found == nil || !strings.Contains(script, "sftp-server") {
		fmt.Fprintln(stderr, "a simulated host has no shell: it can only create and read small files")
		return false
	}
	marker := "\x1e" + found[1]
	fmt.Fprintf(stderr, "%[1]sshell\n%[1]sroot\n%[1]sready\n", marker)
	fmt.Fprintln(stdout, marker)
	return true
}
