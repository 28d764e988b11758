package main

// softwareCases are the sorts of work around packages that kindCases lacks.
var softwareCases = []benchCase{
	kindCase("debconf", "answers to debconf", kindWork{
		resource: "system_debconf", attributes: `package = "lab"; question = "lab/q${count.index}"; type = "string"; value = "v@V"`,
		create:      `echo "lab lab/q$n string v@V" | debconf-set-selections`,
		removal:     `echo "UNREGISTER lab/q$n" | debconf-communicate lab`,
		task:        `debconf: {name: lab, question: "lab/q{{ n }}", vtype: string, value: v@V}`,
		count:       "grep -cx 'Value: v@V' /var/cache/debconf/config.dat",
		fingerprint: "stat -c '%i %z' /var/cache/debconf/config.dat",
	}),
	bulkCase("pkg-file", "3 hosts × 3 package files from this machine", kindWork{
		hosts: 3, each: 3,
		sources: `for v in 1 2; do for n in 0 1 2; do mkdir -p -m 755 $v/$n/DEBIAN
printf 'Package: tool%s\nVersion: %s\nArchitecture: all\nMaintainer: lab\nDescription: a test package\n' $n $v >$v/$n/DEBIAN/control
dpkg-deb --build $v/$n $v/$n.deb; done; done`,
		resource: "system_pkg", attributes: `source = "@SOURCES/@V/${count.index}.deb"`,
		input:       "tar -cC @SOURCES/@V .",
		create:      "[ $n != 0 ] || tar -xC /srv; apt-get -qqy install /srv/$n.deb",
		removal:     "apt-get -qqy remove tool$n",
		count:       `dpkg -l | grep -c '^.i  *tool[0-9]* *@V '`,
		fingerprint: "stat -c '%i %z' /var/lib/dpkg/status",
	}, nil),
	bulkCase("requirements", "3 hosts × a requirements file of 3 packages", kindWork{
		hosts: 3, each: 1, offer: offerWheels,
		prepare:  "python3 -m venv /opt/venv; for v in 1 2; do printf 'tool%s==%s\\n' 0 $v 1 $v 2 $v >/srv/$v.txt; done",
		resource: "system_python_pkg", attributes: `requirements = "/srv/@V.txt"; virtualenv = "/opt/venv"; find_links = ["/srv/wheels"]`,
		create:      "/opt/venv/bin/pip -q install --no-index -f /srv/wheels -r /srv/@V.txt",
		removal:     "/opt/venv/bin/pip -q uninstall -y -r /srv/1.txt",
		count:       "echo $(($(find /opt/venv -name 'tool?-@V.dist-info' | wc -l) / 3))",
		fingerprint: "stat -c '%i %z' /opt/venv/lib/*/site-packages/tool*",
	}, nil),
}
