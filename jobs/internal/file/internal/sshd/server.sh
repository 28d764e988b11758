# Finds the SSH server that the job came through: $server is its name, $listener its first process and $session
# the process that it started for us. They stay empty where there is none, or no /proc.
find_server() {
	pid=self server= listener= session=
	while { read -r stat <"/proc/$pid/stat"; } 2>/dev/null; do
		pid=${stat%% *} name=${stat#*\(}
		case $name in
		sshd*) server=sshd listener=$pid ;;
		dropbear*) server=dropbear listener=$pid ;;
		*) [ -z "$server" ] || break; session=$pid ;;
		esac
		set -- ${stat##*) }
		pid=$2
	done
}

# Prints the server's name, "debian" on such a system, and the server's command line, each before a NUL.
describe_server() {
	find_server
	[ -e /etc/debian_version ] && system=debian || system=
	printf '%s\000' "$server" "$system"
	if [ "$server" = sshd ]; then
		line=$(tr '\000' ' ' <"/proc/$listener/cmdline")
		# A session outlives the listener that a restart has ended.
		case $line in *'[priv]'*) { read -r listener </run/sshd.pid && line=$(tr '\000' ' ' <"/proc/$listener/cmdline"); } 2>/dev/null ;; esac
	fi
	printf '%s\000' "$line"
}

# Prints each file that can be read between "+" and a NUL, and then another NUL.
show() {
	for file; do
		if [ -f "$file" ] && [ -r "$file" ]; then printf + && cat "$file" && printf '\000'; fi
	done
	printf '\000'
}

# Prints the addresses and ports of our connection, which sudo hides, and the groups of the user $1, each before a NUL.
describe_login() {
	find_server
	[ "$SSH_CONNECTION" ] || SSH_CONNECTION=$({ tr '\000' '\n' <"/proc/$session/environ"; } 2>/dev/null | sed -n 's/^SSH_CONNECTION=//p')
	printf '%s\000' "$SSH_CONNECTION"
	if id -Gnz >/dev/null 2>&1; then id -Gnz -- "$1"; else id -Gn -- "$1" | tr ' \n' '\000\000'; fi 2>/dev/null
	:
}
