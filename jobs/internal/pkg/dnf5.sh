# Runs dnf or yum. dnf 5 cannot be told to give up on its lock, so it is ended if it says that it waits, before any transaction.
without_waiting() {
	[ "$(command -v "$1")" -ef /usr/bin/dnf5 ] || { "$@"; return; }
	{
		{ /bin/sh -c 'echo $$; exec "$@" 2>&1 >&3 3>&-' sh "$@"; printf '\n\036%s\n' $?; } | {
			ended=$(printf '\036')
			read -r pid
			while IFS= read -r line; do
				case $line in
				"$ended"*) exit "${line#?}" ;;
				'Running transaction'*) pid= ;;
				'Waiting for a lock on the system'*) [ -z "$pid" ] || kill "$pid" ;;
				esac
				printf '%s\n' "$line" >&2
			done
			exit 1
		}
	} 3>&1
}
