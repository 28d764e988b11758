package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	"golang.org/x/sync/errgroup"
)

// A copier is the least that puts files on hosts safely: one connection and one sftp-server for
// each host, all hosts and files at once, and no lock, queue or record.
type copier struct {
	hosts    roster
	login    ssh.ClientConfig
	contents map[string]string
}

func (r *rig) newCopier(hosts roster, contents map[string]string) (*copier, error) {
	dir, err := r.folder(map[string]string{"known_hosts": hosts.knownHosts})
	if err != nil {
		return nil, err
	}
	known, err := knownhosts.New(filepath.Join(dir, "known_hosts"))
	if err != nil {
		return nil, err
	}
	private, err := os.ReadFile(hosts.keyFile)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParsePrivateKey(private)
	login := ssh.ClientConfig{User: hosts.user, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: known}
	return &copier{hosts, login, contents}, err
}

func (c *copier) change(ctx context.Context) error {
	return c.eachFile(ctx, func(client *sftp.Client, path, content string) error {
		staged, err := client.Create(path + ".new")
		if err != nil {
			return err
		}
		_, err = staged.Write([]byte(content))
		return errors.Join(err, staged.Chmod(fileMode), staged.Sync(), staged.Close(), client.PosixRename(staged.Name(), path))
	})
}

func (c *copier) findNoChange(ctx context.Context) error {
	return c.eachFile(ctx, func(client *sftp.Client, path, content string) error {
		info, err := client.Stat(path)
		if err != nil {
			return err
		}
		file, err := client.Open(path)
		if err != nil {
			return err
		}
		found := make([]byte, info.Size())
		if _, err = io.ReadFull(file, found); err == nil && (string(found) != content || info.Mode() != fileMode) {
			err = fmt.Errorf("%s differs", path)
		}
		return errors.Join(err, file.Close())
	})
}

type fileWork func(client *sftp.Client, path, content string) error

func (c *copier) eachFile(ctx context.Context, work fileWork) error {
	var hosts errgroup.Group
	for _, endpoint := range c.hosts.endpoints {
		hosts.Go(func() error {
			if err := c.visit(ctx, endpoint, work); err != nil {
				return fmt.Errorf("%s: %w", endpoint, err)
			}
			return nil
		})
	}
	return hosts.Wait()
}

func (c *copier) visit(ctx context.Context, endpoint string, work fileWork) error {
	connection, err := ssh.Dial("tcp", endpoint, &c.login)
	if err != nil {
		return err
	}
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { connection.Close() })()
	client, err := sftpAsRoot(connection)
	if err != nil {
		return err
	}
	var files errgroup.Group
	for path, content := range c.contents {
		files.Go(func() error { return work(client, path, content) })
	}
	return files.Wait()
}

// sftpAsRoot returns a client that ends with the connection.
func sftpAsRoot(connection *ssh.Client) (*sftp.Client, error) {
	session, err := connection.NewSession()
	if err != nil {
		return nil, err
	}
	in, inErr := session.StdinPipe()
	out, outErr := session.StdoutPipe()
	if err := errors.Join(inErr, outErr, session.Start("sudo -n /usr/lib/openssh/sftp-server")); err != nil {
		return nil, err
	}
	return sftp.NewClientPipe(out, in)
}
