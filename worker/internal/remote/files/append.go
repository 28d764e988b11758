package files

import (
	"bytes"
	"context"
	"path"
	"regexp"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote/sftp"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

// Append is jobs.Host's Append.
func (s *System) Append(ctx context.Context, file string, data []byte, from int64) ([]byte, error) {
	if tail, done, err := s.server.append(ctx, file, data, from); done || err != nil {
		return tail, err
	}
	script := jobs.Script("file=%s\n", file)
	if data != nil {
		// A shell may write in several pieces, between which no other line may come.
		select {
		case s.appending <- struct{}{}:
			defer func() { <-s.appending }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		script += "content() { " + shell.Printf(data) + "; }; tf_append || exit\n"
	}
	outputs, err := s.shell.Exchange(ctx, script+jobs.Script(`tail -c %s "$file"`, "+"+strconv.FormatInt(from+1, 10)))
	if err != nil {
		return nil, err
	}
	output, tail := outputs[0], outputs[0].Stdout
	output.Stdout = nil
	switch {
	case output.ExitCode == 0:
		return tail, nil
	case data == nil && saysAbsent.Match(output.Stderr):
		return nil, nil
	case output.ExitCode == exitFull || saysFull.Match(output.Stderr):
		return nil, jobs.ErrNoSpace
	}
	return nil, output.Err("use " + file)
}

var (
	saysAbsent = regexp.MustCompile(`No such file or directory|Not a directory`)
	saysFull   = regexp.MustCompile(`No space left on device|uota exceeded`)
)

// append reads what it has written through the same handle, so another file that takes the name meanwhile cannot answer for it.
func (s *server) append(ctx context.Context, file string, data []byte, from int64) (tail []byte, done bool, err error) {
	var batch sftp.Batch
	creates := data != nil && from == 0
	if creates {
		batch.Mkdir(path.Dir(file), 0o700)
	}
	reading := batch.Append(file, data, from, 0)
	if creates {
		batch.Sync(path.Dir(file))
	}
	for range 3 {
		if sent, err := s.send(ctx, &batch); !sent {
			return nil, false, err
		}
		switch tail, size := reading.Tail(); {
		case data == nil && reading.Opened.Missing():
			return nil, true, nil
		case !reading.Opened.OK():
			return nil, false, nil
		case !reading.Written():
			return nil, true, jobs.ErrNoSpace
		case from+int64(len(tail)) >= size:
			return tail, true, nil
		case size > schemas.MaxEditedFile:
			return nil, true, schemas.Failf(schemas.CodeTooLarge, "%s is past the limit of 64 MiB", file)
		default:
			batch, data = sftp.Batch{}, nil
			reading = batch.Append(file, nil, from, size-from)
		}
	}
	return nil, true, errChanged
}

// Resolve is jobs.Host's Resolve.
func (s *System) Resolve(ctx context.Context, file string) (string, error) {
	var batch sftp.Batch
	above := append([]string{file}, schemas.Above(file)...)
	replies := make([]*sftp.Reply, len(above))
	for i, dir := range above {
		replies[i] = batch.Realpath(dir)
	}
	sent, err := s.server.send(ctx, &batch)
	if err != nil {
		return "", err
	}
	if !sent {
		return s.resolveInShell(ctx, file)
	}
	for i, reply := range replies {
		if reply.OK() {
			return path.Join(reply.Name(), strings.TrimPrefix(file, above[i])), nil
		}
	}
	return file, nil
}

const resolveScript = `tf_resolve %s || exit
rest=
until cd -P "${real:-/}" 2>/dev/null || [ -z "$real" ]; do rest=/${real##*/}$rest real=${real%%/*}; done
printf %%s "$PWD$rest"`

func (s *System) resolveInShell(ctx context.Context, file string) (string, error) {
	outputs, err := s.shell.Exchange(ctx, jobs.Script(resolveScript, file))
	if err != nil || !bytes.HasPrefix(outputs[0].Stdout, []byte("/")) {
		return file, err
	}
	return path.Clean(string(outputs[0].Stdout)), nil
}
