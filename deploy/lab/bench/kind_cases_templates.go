package main

const benchTemplate = `cat >conf.j2 <<'END'
# {{ inventory_hostname }}
{% for port in range(8000, 8040) %}
listen {{ port }}{{ ' ssl' if port is even else '' }};
{% endfor %}
v{{ version }}
END`

var templateCases = []benchCase{
	kindCase("template", "files from a template", kindWork{
		sources:  benchTemplate,
		resource: "system_file", attributes: `path = "/srv/${count.index}"; template = "@SOURCES/conf.j2"; vars = { version = @V }`,
		create:  "install -m 644 /dev/stdin /srv/$n <<END\nv@V\nEND",
		removal: "rm /srv/$n",
		task:    "template: {dest: \"/srv/{{ n }}\", src: @SOURCES/conf.j2}\n      vars: {version: @V}",
		count:   "find /srv -type f -exec cat {} + | grep -cx v@V",
	}),
	kindCase("facts", "files from a template that reads facts", kindWork{
		resource: "system_file", attributes: `path = "/srv/${count.index}"; template = "{{ ansible_os_family }} v@V\n"`,
		create:  "install -m 644 /dev/stdin /srv/$n <<END\nDebian v@V\nEND",
		removal: "rm /srv/$n",
		count:   "find /srv -type f -exec cat {} + | grep -cx 'Debian v@V'",
	}),
}
