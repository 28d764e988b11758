package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/packages"
)

// unit has a directory in runningDir for as long as it runs.
const unit = `[Unit]
StartLimitIntervalSec=0

[Service]
Type=exec
RuntimeDirectory=model/%s
ExecStartPre=/bin/sh -c '%s'
ExecStart=/bin/sleep infinity

[Install]
WantedBy=multi-user.target
`

type host struct {
	*lab.Host
	index   int
	foreign foreignData
	// abandoned has the empty locks that kills have left, which the docs say may stay.
	abandoned []string
	// stale has those of replacements that lost their connection. No retry repeats such a job, but the last destroy must clear them.
	stale []string
	// initial is the whole disk before the first apply.
	initial snapshot
}

func startHost(ctx context.Context, index int) (*host, error) {
	machine, err := lab.Start(ctx, lab.Options{Flavor: lab.Systemd})
	if err != nil {
		return nil, err
	}
	h := &host{Host: machine, index: index}
	if err := h.prepare(); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func (h *host) prepare() (err error) {
	for _, name := range packageNames {
		p := packages.Package{Name: name, Version: "1", Files: map[string]string{packageDir + "/" + name: name}}
		if err := packages.Publish(h.Host, packages.Deb, p); err != nil {
			return err
		}
	}
	for _, watched := range watchedNames {
		name := triggeredName(service, watched)
		text := fmt.Sprintf(unit, name, strings.ReplaceAll(readScript(name, watched), "%", "%%"))
		if err := h.WriteFile(unitDir+"/"+name+".service", []byte(text), 0o644); err != nil {
			return err
		}
	}
	if _, err := h.Run("mkdir -m 755 " + siteDir + " " + traceDir + "; sed -i 's/^VERSION_ID=.*/VERSION_ID=" + osVersion(h.index) + "/' /usr/lib/os-release"); err != nil {
		return err
	}
	if err := h.WriteFile(stockConf, []byte(strings.Join(stockLines, "\n")+"\n"), 0o644); err != nil {
		return err
	}
	h.initial, err = h.readDisk()
	return err
}
