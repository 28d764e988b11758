package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/keys"
)

// queueBlock is the queue setting as written.
type queueBlock struct {
	URL             string `json:"url"`
	Keys            string `json:"keys"`
	CredentialsFile string `json:"credentials_file"`
	CAFile          string `json:"ca_file"`
	Pool            string `json:"pool"`
}

// readQueue never falls back on the embedded queue once a shared one is asked for: the jobs would bypass its rules and its history.
func (s *Settings) readQueue(written block) error {
	queue := cmp.Or(written.Queue, &queueBlock{})
	s.defaults.Target.Pool = queue.Pool
	remote := &broker.Remote{URL: cmp.Or(queue.URL, os.Getenv(broker.URLVariable))}
	switch {
	case s.QueueUnknown, written.Queue == nil && remote.URL == "":
		return nil
	case remote.URL == "":
		return errors.New("queue: set url or " + broker.URLVariable + ", or leave queue out to use the embedded one")
	}
	folder := cmp.Or(queue.Keys, os.Getenv(broker.KeysVariable))
	if folder == "" && queue.CredentialsFile == "" {
		return fmt.Errorf("the queue at %s needs a login: set queue.keys or %s to the provider's key folder, or set queue.credentials_file", remote, broker.KeysVariable)
	}
	remote.CredentialsFile, remote.CAFile = queue.CredentialsFile, queue.CAFile
	for _, path := range []*string{&folder, &remote.CredentialsFile, &remote.CAFile} {
		if *path == "" {
			continue
		}
		var err error
		if *path, err = LocalPath(*path); err != nil {
			return fmt.Errorf("queue: %w", err)
		}
	}
	remote.Keys, s.Queue = keys.Folder(folder), remote

	if err := written.refuseWorkerFiles(); err != nil {
		return err
	}
	for name, entry := range written.Inventory {
		if err := entry.refuseWorkerFiles(); err != nil {
			return fmt.Errorf("inventory: %s: %w", name, err)
		}
	}
	return nil
}

// refuseWorkerFiles refuses the files that only mean something on the machine that dials.
func (e login) refuseWorkerFiles() error {
	switch {
	case e.SSH["config_file"] != nil && string(e.SSH["config_file"]) != `"none"`:
		return errors.New("ssh.config_file cannot be used with a queue, whose workers read no file that a job names; " +
			"give that file to tfsystem worker --ssh-config, or say the same in ssh and inventory")
	case e.SSH["known_hosts_file"] != nil:
		return errors.New("ssh.known_hosts_file cannot be used with a queue, whose workers read no file that a job names; " +
			"they share the host keys that they accept, and ssh.host_key pins one")
	}
	return nil
}
