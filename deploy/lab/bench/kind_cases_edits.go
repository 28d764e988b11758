package main

const twentyKeys = "{ echo '[main]'; for n in $(seq 0 19); do echo key$n=0; done; } >/srv/conf"

// editCases change what a file holds already. Ansible's ini_file and acl are not in ansible-core.
var editCases = []benchCase{
	kindCase("file-replace", "replacements in one file", kindWork{
		prepare:  twentyKeys,
		resource: "system_file_replace", attributes: `path = "/srv/conf"; match = "^key${count.index}=.*"; replace = "key${count.index}=@V"`,
		create:  `sed -i "s/^key$n=.*/key$n=@V/" /srv/conf`,
		removal: `sed -i "s/^key$n=.*/key$n=0/" /srv/conf`,
		task:    `replace: {path: /srv/conf, regexp: "^key{{ n }}=.*", replace: "key{{ n }}=@V"}`,
		count:   "grep -c '^key.*=@V$' /srv/conf",
	}),
	kindCase("ini", "keys of one section", kindWork{
		prepare:  twentyKeys,
		resource: "system_ini", attributes: `path = "/srv/conf"; section = "main"; values = { "key${count.index}" = "@V" }`,
		create:  `sed -i "/^\[main\]/,/^\[/s/^key$n=.*/key$n=@V/" /srv/conf`,
		removal: `sed -i "/^\[main\]/,/^\[/s/^key$n=.*/key$n=0/" /srv/conf`,
		count:   "grep -c '^key.*=@V$' /srv/conf",
	}),
	kindCase("acl", "access control lists", kindWork{
		prepare:  "for n in $(seq 0 19); do touch /srv/$n; done",
		resource: "system_acl", attributes: `path = "/srv/${count.index}"; entries = ["user:plain:@V"]`,
		create:  "setfacl -m user:plain:@V /srv/$n",
		removal: "setfacl -b /srv/$n",
		count:   "set -- --x -w-; getfacl -p /srv/* | grep -cx -- user:plain:$@V",
	}),
}
