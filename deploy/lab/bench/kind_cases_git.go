package main

const repositoryScript = `git init -qb v1 /opt/up; cd /opt/up
for v in 1 2; do git checkout -qB v$v; echo v$v >version; git add .; git -c user.name=a -c user.email=a@b commit -qm $v; done`

// gitCases are for checkouts, waits and locales.
var gitCases = []benchCase{
	kindCase("git", "checkouts of a repository on the host", kindWork{
		prepare:  repositoryScript,
		resource: "system_git", attributes: `url = "file:///opt/up"; path = "/srv/${count.index}"; ref = "v@V"`,
		create: "git clone -qb v@V file:///opt/up /srv/$n", change: "git -C /srv/$n fetch -q; git -C /srv/$n checkout -q v@V", removal: "rm -r /srv/$n",
		task:        `git: {repo: "file:///opt/up", dest: "/srv/{{ n }}", version: v@V}`,
		count:       "cat /srv/*/version 2>/dev/null | grep -cx v@V",
		fingerprint: "stat -c '%i %z' /srv/*/version",
	}),
	kindCase("wait", "waits for a file that is there", kindWork{
		prepare:  "for n in $(seq 0 19); do touch /srv/$n-1 /srv/$n-2; done",
		resource: "system_wait", attributes: `path = "/srv/${count.index}-@V"`,
		create: "until test -e /srv/$n-@V; do sleep 1; done",
		count:  "ls /srv/*-@V | wc -l",
	}),
	bulkCase("locale", "3 hosts × their default locale, which is generated", kindWork{
		hosts: 3, each: 1,
		resource: "system_locale", attributes: `name = ["de_DE", "fr_FR"][@V - 1]; default = true`,
		create:      `set -- de_DE fr_FR; shift $((@V - 1)); echo "$1 ISO-8859-1" >/etc/locale.gen; locale-gen >/dev/null; update-locale LANG=$1`,
		removal:     ": >/etc/locale.gen; rm /usr/lib/locale/locale-archive; update-locale LANG",
		count:       `set -- de_DE fr_FR; shift $((@V - 1)); locale -a | grep -qx $1 && grep -cx LANG=$1 /etc/default/locale || echo 0`,
		fingerprint: "stat -c '%i %z' /etc/locale.gen /etc/default/locale",
	}, nil),
}
