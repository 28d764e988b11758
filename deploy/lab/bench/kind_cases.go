package main

import (
	"fmt"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/deploy/lab/wheels"
)

// kindCases has a case for each sort of work, as 10 hosts with 20 things each unless it says otherwise.
var kindCases = []benchCase{
	kindCase("file", "files with an owner", kindWork{
		resource: "system_file", attributes: `path = "/srv/${count.index}"; content = "v@V\n"; owner = "plain"; mode = "0640"`,
		create:  "install -o plain -m 640 /dev/stdin /srv/$n <<END\nv@V\nEND",
		removal: "rm /srv/$n",
		task:    `copy: {dest: "/srv/{{ n }}", content: "v@V\n", owner: plain, mode: "0640"}`,
		count:   "find /srv -type f -user plain -perm 640 -exec cat {} + | grep -cx v@V",
	}),
	kindCase("line", "lines of one file", kindWork{
		prepare:  "echo '# settings' >/srv/conf",
		resource: "system_file_line", attributes: `path = "/srv/conf"; line = "key${count.index}=@V"; match = "^key${count.index}="`,
		create:  `sed -i -e "\$a key$n=@V" -e "/^key$n=/d" /srv/conf`,
		removal: `sed -i "/^key$n=/d" /srv/conf`,
		task:    `lineinfile: {path: /srv/conf, line: "key{{ n }}=@V", regexp: "^key{{ n }}="}`,
		count:   "grep -c '^key.*=@V$' /srv/conf",
	}),
	kindCase("block", "blocks of one file", kindWork{
		prepare:  "echo '# settings' >/srv/conf",
		resource: "system_file_block", attributes: `path = "/srv/conf"; name = "b${count.index}"; content = "v@V\n"`,
		create:  `sed -i "\$a # begin $n\nv@V\n# end $n" /srv/conf`,
		change:  `sed -i "/^# begin $n\$/{n;s/.*/v@V/}" /srv/conf`,
		removal: `sed -i "/^# begin $n\$/,/^# end $n\$/d" /srv/conf`,
		task:    `blockinfile: {path: /srv/conf, marker: "# {mark} b{{ n }}", block: v@V}`,
		count:   "grep -cx v@V /srv/conf",
	}),
	kindCase("dir", "directories", kindWork{
		resource: "system_dir", attributes: `path = "/srv/${count.index}"; mode = "075@V"`,
		create:  "install -d -m 75@V /srv/$n",
		removal: "rmdir /srv/$n",
		task:    `file: {path: "/srv/{{ n }}", state: directory, mode: "075@V"}`,
		count:   "find /srv -mindepth 1 -type d -perm 75@V | wc -l",
	}),
	kindCase("link", "symbolic links", kindWork{
		resource: "system_link", attributes: `path = "/srv/${count.index}"; target = "v@V"`,
		create:  "ln -sfn v@V /srv/$n",
		removal: "rm /srv/$n",
		task:    `file: {path: "/srv/{{ n }}", state: link, src: v@V, force: true, follow: false}`,
		count:   "find /srv -lname v@V | wc -l",
	}),
	kindCase("cmd", "commands", kindWork{
		resource: "system_cmd", attributes: `command = "echo v@V >/srv/${count.index}"`,
		create: `sh -c "echo v@V >/srv/$n"`,
		task:   `shell: {cmd: "echo v@V >/srv/{{ n }} && echo >/tmp/ran-@V-{{ n }}", creates: "/tmp/ran-@V-{{ n }}"}`,
		count:  "cat /srv/* | grep -cx v@V",
	}),
	kindCase("cron", "entries of one crontab", kindWork{
		resource: "system_cron", attributes: `name = "job${count.index}"; schedule = "@daily"; command = "echo v@V"`,
		create:      `{ crontab -l 2>/dev/null | grep -v " job$n\$" || :; echo "@daily echo v@V # job$n"; } | crontab -`,
		removal:     `crontab -l | { grep -v " job$n\$" || :; } | crontab -`,
		task:        `cron: {name: "job{{ n }}", special_time: daily, job: echo v@V}`,
		count:       "crontab -l 2>/dev/null | grep -c 'echo v@V'",
		fingerprint: "stat -c '%i %z' /var/spool/cron/crontabs/root",
	}),
	kindCase("user", "users", kindWork{
		resource: "system_user", attributes: `name = "user${count.index}"; comment = "v@V"`,
		create: "useradd -m -c v@V user$n", change: "usermod -c v@V user$n", removal: "userdel user$n",
		task:        `user: {name: "user{{ n }}", comment: v@V}`,
		count:       "grep -c :v@V: /etc/passwd",
		fingerprint: "stat -c '%i %z' /etc/passwd",
	}),
	kindCase("group", "groups", kindWork{
		resource: "system_group", attributes: `name = "group${count.index}"; gid = @V0000 + count.index`,
		create: "groupadd -g $((@V0000 + n)) group$n", change: "groupmod -g $((@V0000 + n)) group$n", removal: "groupdel group$n",
		task:        `group: {name: "group{{ n }}", gid: "{{ @V0000 + n }}"}`,
		count:       "grep -c '^group[0-9]*:x:@V0' /etc/group",
		fingerprint: "stat -c '%i %z' /etc/group",
	}),
	kindCase("keys", "keys of one user", kindWork{
		sources:  `for n in $(seq 0 19); do ssh-keygen -q -t ed25519 -N '' -C '' -f $n; done`,
		resource: "system_authorized_keys", attributes: `user = "plain"; keys = ["${trimspace(file("@SOURCES/${count.index}.pub"))} v@V"]`,
		create:      `f=~plain/.ssh/authorized_keys; sed -i -e "\$a ssh-ed25519 KEY$n v@V" -e "/ KEY$n /d" $f`,
		removal:     `sed -i "/ KEY$n /d" ~plain/.ssh/authorized_keys`,
		count:       "grep -c ' v@V$' ~plain/.ssh/authorized_keys",
		fingerprint: "stat -c '%i %z' ~plain/.ssh/authorized_keys",
	}),
	kindCase("service", "services, enabled and then started", kindWork{
		options: lab.Options{Flavor: lab.Systemd},
		prepare: `for n in $(seq 0 19); do
printf '[Service]\nExecStart=/bin/sleep 1d\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/unit$n.service; done; systemctl daemon-reload`,
		resource: "system_service", attributes: `name = "unit${count.index}"; enabled = true; state = ["stopped", "running"][@V - 1]`,
		create: "systemctl -q enable unit$n", change: "systemctl start unit$n", removal: "systemctl -q disable --now unit$n",
		task:        `systemd_service: {name: "unit{{ n }}", enabled: true, state: "{{ ['stopped', 'started'][@V - 1] }}"}`,
		count:       `if [ @V = 1 ]; then ls /etc/systemd/system/multi-user.target.wants | grep -c ^unit; else pgrep -cf 'sleep 1d$'; fi`,
		fingerprint: "pgrep -f 'sleep 1d$' | wc -l; ls -i /etc/systemd/system/multi-user.target.wants",
	}),
	kindCase("download", "downloads", kindWork{
		sources:  "for v in 1 2; do echo v$v >$v; done",
		resource: "system_download", attributes: `path = "/srv/${count.index}"; url = "@URL/@V"; sha256 = sha256("v@V\n")`,
		create: "curl -fso /srv/$n @URL/@V", removal: "rm /srv/$n",
		task:  `get_url: {dest: "/srv/{{ n }}", url: "@URL/@V", checksum: "sha256:{{ 'v@V\n' | hash('sha256') }}"}`,
		count: "find /srv -type f -exec cat {} + | grep -cx v@V",
	}),
	kindCase("alternative", "alternatives", kindWork{
		prepare: `touch /opt/v1 /opt/v2 /opt/v3
for n in $(seq 0 19); do for v in 1 2 3; do update-alternatives --quiet --install /srv/$n tool$n /opt/v$v $v; done; done`,
		resource: "system_alternative", attributes: `name = "tool${count.index}"; path = "/opt/v@V"`,
		create: "update-alternatives --quiet --set tool$n /opt/v@V", removal: "update-alternatives --quiet --auto tool$n",
		count:       "find /etc/alternatives -lname /opt/v@V | wc -l",
		fingerprint: "stat -c '%i %z' /etc/alternatives/tool*",
	}),
	bulkCase("sysctl", "10 hosts × 3 kernel settings", kindWork{
		hosts: 10, each: 3, options: lab.Options{Sysctl: true},
		prepare:  "mkdir -p /etc/sysctl.d",
		resource: "system_sysctl", attributes: `name = "kernel.${["msgmax", "msgmnb", "shmmax"][count.index]}"; value = "@V0000"`,
		create:      `set -- msgmax msgmnb shmmax; shift $n; echo "kernel.$1 = @V0000" >/etc/sysctl.d/$1.conf; sysctl -qp /etc/sysctl.d/$1.conf`,
		removal:     `set -- msgmax msgmnb shmmax; shift $n; rm /etc/sysctl.d/$1.conf; sysctl -qw kernel.$1=8192`,
		count:       "sysctl -n kernel.msgmax kernel.msgmnb kernel.shmmax | grep -cx @V0000",
		fingerprint: "stat -c '%i %z' /etc/sysctl.d/*",
	}, nil),
	bulkCase("hostname", "10 hosts × their name", kindWork{
		hosts: 10, each: 1,
		resource: "system_hostname", attributes: `name = "v@V"`,
		create:      `echo "127.0.1.1 v@V" >>/etc/hosts; echo v@V >/etc/hostname; hostname v@V`,
		removal:     "echo localhost >/etc/hostname; hostname localhost",
		count:       "uname -n | grep -cx v@V",
		fingerprint: "stat -c '%i %z' /etc/hostname",
	}, nil),
	bulkCase("timezone", "10 hosts × their time zone", kindWork{
		hosts: 10, each: 1, options: lab.Options{Flavor: lab.Systemd},
		resource: "system_timezone", attributes: `name = "Etc/GMT-@V"`,
		create: "timedatectl set-timezone Etc/GMT-@V", removal: "timedatectl set-timezone UTC",
		count:       "date +%z | grep -cx +0@V00",
		fingerprint: "stat -c '%i %z' /etc/localtime",
	}, nil),
	bulkCase("repo", "3 hosts × 3 apt repositories", kindWork{
		hosts: 3, each: 3, offer: offerRepositories,
		prepare:  "rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*",
		resource: "system_pkg_repo", attributes: `name = "repo${count.index}"; url = "copy:/srv/packages/deb/r${count.index}v@V"; options = { trusted = "yes" }`,
		create:      `echo "deb [trusted=yes] copy:/srv/packages/deb/r${n}v@V ./" >/etc/apt/sources.list.d/repo$n.list; apt-get -qq update`,
		removal:     "rm /etc/apt/sources.list.d/repo$n.list",
		count:       "grep -r /r.v@V /etc/apt/sources.list.d | wc -l",
		fingerprint: "stat -c '%i %z' /etc/apt/sources.list.d/*",
	}, nil),
	bulkCase("python", "3 hosts × 3 Python packages, in a virtualenv that exists", kindWork{
		hosts: 3, each: 3, offer: offerWheels,
		prepare:  "python3 -m venv /opt/venv",
		resource: "system_python_pkg", attributes: `name = "tool${count.index}"; version = "@V"; virtualenv = "/opt/venv"; find_links = ["/srv/wheels"]`,
		create:      "/opt/venv/bin/pip -q install --no-index -f /srv/wheels tool$n==@V",
		removal:     "/opt/venv/bin/pip -q uninstall -y tool$n",
		count:       "find /opt/venv -name 'tool?-@V.dist-info' | wc -l",
		fingerprint: "stat -c '%i %z' /opt/venv/lib/*/site-packages/tool*",
	}, nil),
	bulkCase("pkg", "3 hosts × 10 packages, installed and then upgraded to a given version", kindWork{
		hosts: 3, each: 10, offer: offerTools,
		prepare:  `printf 'Package: tool*\nPin: version 1\nPin-Priority: 900\n' >/etc/apt/preferences.d/tools; apt-get -qq update`,
		resource: "system_pkg", attributes: `name = "tool${count.index}"; version = [null, "2"][@V - 1]`,
		create: "apt-get -qqy install tool$n=@V", removal: "apt-get -qqy remove tool$n",
		count:       `dpkg -l | grep -c '^.i  *tool[0-9]* *@V '`,
		fingerprint: "stat -c '%i %z' /var/lib/dpkg/status",
	}, nil),
	bulkCase("archive", "10 hosts × an archive of 1,000 files, of which 10 then change", kindWork{
		hosts: 10, each: 1,
		sources:  treeSources + "; for v in 1 2; do tar -czf $v.tar.gz -C $v .; done",
		resource: "system_archive", attributes: `path = "/srv/tree"; source = "@SOURCES/@V.tar.gz"`,
		input:  "cat @SOURCES/@V.tar.gz",
		create: "mkdir -p /srv/tree; tar -xzC /srv/tree", removal: "rm -r /srv/tree",
		count: treeCount,
	}, nil),
	bulkCase("tree", "10 hosts × a tree of 1,000 files, of which 10 then change", kindWork{
		hosts: 10, each: 1,
		sources:  treeSources,
		resource: "system_dir", attributes: `path = "/srv/tree"; source = "@SOURCES/@V"`,
		input:  "tar -cC @SOURCES/@V .",
		create: "mkdir -p /srv/tree; tar -xC /srv/tree", removal: "rm -r /srv/tree",
		count: treeCount,
	}, nil),
	bulkCase("large", "3 hosts × a file of 128 MiB", kindWork{
		hosts: 3, each: 1,
		sources:  `for v in 1 2; do { head -c 134217724 /dev/urandom; printf '\nv%s\n' $v; } >$v; done`,
		resource: "system_file", attributes: `path = "/srv/large"; source = "@SOURCES/@V"`,
		input:  "cat @SOURCES/@V",
		create: "cat >/srv/large", removal: "rm /srv/large",
		task:  `copy: {dest: /srv/large, src: "@SOURCES/@V"}`,
		count: "find /srv -size 134217728c -exec tail -n 1 {} + | grep -cx v@V",
	}, []target{beatsAnsible(firstApply, 2), beatsAnsible(changeAll, 2)}),
}

const (
	treeSources = `for v in 1 2; do for d in $(seq 10); do mkdir -p $v/$d; echo v$v >$v/$d/0; for f in $(seq 99); do seq $f >$v/$d/$f; done; done; done`
	treeCount   = `echo $(($(cat /srv/tree/*/0 2>/dev/null | grep -cx v@V) * $(find /srv -type f | wc -l) / 10000))`
)

func offerTools(host *lab.Host) error {
	var tools []packages.Package
	for n := range 20 {
		tools = append(tools, packages.Package{Name: fmt.Sprint("tool", n/2), Version: fmt.Sprint(1 + n%2)})
	}
	return packages.Publish(host, packages.Deb, tools...)
}

func offerRepositories(host *lab.Host) error {
	var tools []packages.Package
	for n := range 6 {
		tools = append(tools, packages.Package{Name: "tool", Version: "1", Repository: fmt.Sprintf("r%dv%d", n/2, 1+n%2)})
	}
	return packages.Publish(host, packages.Deb, tools...)
}

func offerWheels(host *lab.Host) error {
	var tools []wheels.Wheel
	for n := range 6 {
		tools = append(tools, wheels.Wheel{Name: fmt.Sprint("tool", n/2), Version: fmt.Sprint(1 + n%2)})
	}
	return wheels.Put(host, "/srv/wheels", tools...)
}

func kindCase(name, things string, work kindWork) benchCase {
	work.hosts, work.each = 10, 20
	var targets []target
	if work.task != "" {
		targets = []target{beatsAnsible(firstApply, 2), beatsAnsible(changeAll, 2), beatsAnsible(noChange, 10)}
	}
	for _, st := range work.changes() {
		targets = append(targets, fewPrograms(st))
	}
	return bulkCase(name, fmt.Sprintf("%d hosts × %d %s", work.hosts, work.each, things), work, targets)
}

func bulkCase(name, title string, work kindWork, targets []target) benchCase {
	if work.fingerprint == "" {
		work.fingerprint = "stat -c '%n %i %z' /srv/*"
	}
	for _, st := range work.changes() {
		targets = append(targets, nearScript(st))
	}
	return benchCase{name, title, work.measure, targets}
}

func (k kindWork) changes() []step {
	if k.removal == "" {
		return []step{firstApply, changeAll}
	}
	return []step{firstApply, changeAll, destroyAll}
}
