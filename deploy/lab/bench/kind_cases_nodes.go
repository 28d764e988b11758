package main

// nodeCases are for the ways of system_file and system_dir that work on what a host has already.
var nodeCases = []benchCase{
	kindCase("copy", "files from a remote source", kindWork{
		prepare:  "for v in 1 2; do echo v$v >/opt/v$v; done",
		resource: "system_file", attributes: `path = "/srv/${count.index}"; remote_source = "/opt/v@V"; mode = "0640"`,
		create:  "install -m 640 /opt/v@V /srv/$n",
		removal: "rm /srv/$n",
		task:    `copy: {dest: "/srv/{{ n }}", src: /opt/v@V, remote_src: true, mode: "0640"}`,
		count:   "find /srv -type f -perm 640 -exec cat {} + | grep -cx v@V",
	}),
	bulkCase("ownership", "10 hosts × the owner and modes of 1,000 files in 10 directories", kindWork{
		hosts: 10, each: 1,
		prepare:  "for d in $(seq 10); do mkdir -p /srv/tree/$d; (cd /srv/tree/$d; touch $(seq 100)); done",
		resource: "system_dir", attributes: `path = "/srv/tree"; enforce_ownership = true; uid = 424@V; file_mode = "077@V"; dir_mode = "077@V"`,
		create:      "chown -R 424@V /srv/tree; find /srv/tree -type f -exec chmod 77@V {} +; chmod 77@V /srv/tree/*",
		task:        `file: {path: /srv/tree, recurse: true, owner: "424@V", mode: "077@V"}`,
		count:       "echo $(($(find /srv/tree -type f -user 424@V -perm 77@V | wc -l) / 1000))",
		fingerprint: "stat -c '%n %i %z' /srv/tree/*/*",
	}, []target{beatsAnsible(firstApply, 2), beatsAnsible(changeAll, 2)}),
}
