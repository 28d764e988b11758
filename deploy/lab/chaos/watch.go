package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/fsnotify/fsnotify"
)

const fileMode = 0o640

// paddingOf makes one file of each module too large to travel inside a script, unless the module is to be cheap.
func paddingOf(name string) int {
	if strings.HasSuffix(name, "-1") && !strings.HasPrefix(name, plainPrefix) {
		return 100_000
	}
	return 200
}

func contentOf(name string, round int) string {
	return fmt.Sprintf("%d %0*d\n", round, paddingOf(name), round)
}

// readRound fails unless the file is exactly what one round wrote.
func readRound(path string) (round int, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, statErr := file.Stat()
	content, err := io.ReadAll(file)
	if err := errors.Join(statErr, err); err != nil {
		return 0, err
	}
	if _, err := fmt.Sscan(string(content), &round); err != nil || string(content) != contentOf(filepath.Base(path), round) || info.Mode() != fileMode {
		return 0, fmt.Errorf("it has the mode %v and %d bytes, which begin with %.20q", info.Mode(), len(content), content)
	}
	return round, nil
}

// watchHosts reads each managed file whenever its host's kernel tells of a change, as a program there would.
func (t *trial) watchHosts() (stop func() error, err error) {
	watcher, err := fsnotify.NewBufferedWatcher(4096)
	if err != nil {
		return nil, err
	}
	hostOf := map[string]*host{}
	for _, m := range t.modules {
		for _, h := range m.hosts {
			for _, dir := range append(m.treeDirs(), filesDir) {
				hostOf[h.Root+dir] = h
			}
		}
	}
	for dir := range hostOf {
		if err := watcher.Add(dir); err != nil {
			return nil, errors.Join(err, watcher.Close())
		}
	}
	var watching sync.WaitGroup
	var missed error
	watching.Go(func() {
		for err := range watcher.Errors {
			missed = errors.Join(missed, err)
		}
	})
	watching.Go(func() {
		newest := map[string]int{}
		for event := range watcher.Events {
			if isDir := hostOf[event.Name] != nil; !isDir && !strings.HasPrefix(filepath.Base(event.Name), ".") {
				h := hostOf[filepath.Dir(event.Name)]
				newest[event.Name] = t.verdict.judgeChange(fmt.Sprint(h, ": ", strings.TrimPrefix(event.Name, h.Root)), event, newest[event.Name])
				t.changes.Add(1)
			}
		}
	})
	return func() error {
		err := watcher.Close()
		watching.Wait()
		return errors.Join(err, missed)
	}, nil
}

// judgeChange takes and returns the newest round that the file has held.
func (v *verdict) judgeChange(label string, event fsnotify.Event, newest int) int {
	round, err := readRound(event.Name)
	if event.Has(fsnotify.Write) {
		err = errors.New("it was written in place") // A slower reader than this one would have seen a part.
	}
	if v.expect(noTornFile, err == nil, "%s: %v", label, err); err == nil {
		v.expect(noStaleOverwrite, round >= newest, "%s went back from round %d to %d", label, newest, round)
	}
	return max(newest, round)
}
