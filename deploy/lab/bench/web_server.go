package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/deploy/lab/wheels"
)

//go:embed web_server.yml
var webServerPlay string

const (
	webServerScenario = "cmd/" + providerProgram + "/testdata/scenarios/everywhere/web_server.txtar"

	// The hosts share a network, so each listens on its own address, which it knows as "site".
	webServerAddress = `variable "web_address" { default = "site" }` + "\n"

	webServerCheck = `curl -fsS --retry 20 --retry-delay 1 --retry-connrefused http://site:8080/ 2>/dev/null
stat -c '%a %G' /etc/site /etc/site/config.json
getent group www
getent passwd site | cut -d: -f4,7
ps -o user= -p "$(systemctl show --value -p MainPID site)"
systemctl is-enabled site
grep -c '^@daily site .*find /tmp' /etc/cron.d/site`
	webServerFacts = "750 www\n640 www\nwww:x:2100:\n2100:/usr/sbin/nologin\nsite\nenabled\n1\n"

	webServerFingerprint = `systemctl show -p InvocationID site
stat -c '%n %i %z' /etc/site/* /etc/cron.d/site /etc/systemd/system/site.service /etc/passwd /etc/group /var/lib/dpkg/status`
)

// webServer is the work of the scenario web_server.txtar, whose resources and packages it reads.
type webServer struct{ hosts int }

func (w webServer) measure(ctx context.Context, r *rig) error {
	archive, err := txtar.ParseFile(filepath.Join(r.checkout, webServerScenario))
	if err != nil {
		return err
	}
	parts := map[string]string{}
	for _, file := range archive.Files {
		parts[file.Name] = string(file.Data)
	}
	resources := strings.Index(parts["main.tf"], "\nresource ")
	if resources < 0 {
		return errors.New(webServerScenario + " has no resource in main.tf")
	}
	check := func(hosts fleet) error {
		return hosts.expect(webServerCheck, func(int) string { return parts["index.html"] + webServerFacts })
	}
	// The first run is slow and has no target, so each side makes it once, on hosts that it keeps.
	wanted := slices.DeleteFunc([]side{product, ansible}, func(s side) bool { return !r.wants(s) })
	return withFleet(ctx, len(wanted)*w.hosts, lab.Options{Flavor: lab.Systemd}, func(all fleet) error {
		err := all.each(func(_ int, host *lab.Host) error { return offerSite(host, parts) })
		if err != nil {
			return err
		}
		contenders, fleets := map[side]contender{}, map[side]fleet{}
		for i, s := range wanted {
			fleets[s] = all[i*w.hosts:][:w.hosts]
			if s == ansible {
				contenders[s], err = r.newPlaybook(fleets[s].roster(), webServerPlay)
			} else {
				contenders[s], err = r.newModule(product, fleets[s].roster(), webServerAddress+parts["main.tf"][resources:], "")
			}
			if err == nil {
				err = r.timeChange(ctx, s, contenders[s], fleets[s], check)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", s.title(), err)
			}
		}
		return r.rounds(wanted, func(s side) error { return r.timeNoChange(ctx, s, contenders[s], fleets[s], webServerFingerprint) })
	})
}

func offerSite(host *lab.Host, parts map[string]string) error {
	_, err := host.Run(fmt.Sprintf("echo %s site >>/etc/hosts", host.Address))
	pages := packages.Package{Name: "site-pages", Version: "1.0", Files: map[string]string{"/usr/share/site/index.html": parts["index.html"]}}
	server := wheels.Wheel{Name: "site-server", Version: "1.0", Source: parts["site_server.py"]}
	return errors.Join(err, packages.Publish(host, packages.Deb, pages), wheels.Put(host, "/srv/wheels", server))
}
