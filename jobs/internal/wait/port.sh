# Succeeds if $port of $address accepts a connection within 5 seconds.
# With no program to try that, it prints the host's listening sockets and ends with 100.
has() { command -v "$1" >/dev/null; }

if has bash && has timeout; then
	said=$(timeout 5 bash -c ': <>"/dev/tcp/$0/$1"' "$address" "$port" 2>&1) && exit
	# Some builds of bash have no /dev/tcp.
	case $said in *'No such file'*) ;; *) printf '%s\n' "$said" >&2 && exit 1 ;; esac
fi

if has nc; then
	case $(nc -h 2>&1) in
	*'-G conntimo'*) nc -v -z -G 5 "$address" "$port" || exit 1; exit ;;
	*[[:space:]]-z[[:space:],]*) nc -v -z -w 5 "$address" "$port" || exit 1; exit ;;
	*BusyBox*'-e PROG'*) nc -w 5 "$address" "$port" -e true || exit 1; exit ;;
	esac
fi

if has curl; then
	case $address in *:*) address=[$address] ;; esac
	# What the server makes of the request does not matter.
	took=$(curl -q --globoff --noproxy '*' --silent --show-error --head --max-time 5 --output /dev/null --write-out '%{time_connect}' "http://$address:$port/")
	case $took in *[1-9]*) exit 0 ;; *) exit 1 ;; esac
fi

grep -hs -e ' 0A ' -e local_address /proc/net/tcp /proc/net/tcp6
exit 100
