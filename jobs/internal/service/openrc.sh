# Prints KEY=VALUE lines about the OpenRC service $name.
for link in /etc/runlevels/*/"$name"; do
	[ ! -L "$link" ] || printf 'runlevel=%s\n' "$link"
done
# OpenRC finds a service that it has started even if the script has gone.
if script=$(rc-service --resolve="$name") && [ -e "$script" ]; then
	echo exists=yes
	said=$(rc-service --nocolor -- "$name" status 2>&1 </dev/null)
	status=$?
	# A script that cannot be read fails as one does whose process has died.
	case $said in *'yntax error'* | *'ermission denied'* | *'superuser access'*) status=126 ;; esac
	printf '%s\n' "$said" | sed 's/^/said=/'
elif [ -L "/run/openrc/started/$name" ] && [ -s "$(cat "/run/openrc/options/$name/pidfile" 2>/dev/null)" ]; then
	status=0 # Its daemon has outlived its script.
else
	status=3
fi

file=/run/openrc/options/$name/child_pid
[ -f "$file" ] || file=$(cat "/run/openrc/options/$name/pidfile" 2>/dev/null)
if [ -r "$file" ] && pid=$(head -n 1 "$file"); then
	printf 'pid=%s\n' "$pid"
	# With dpkg's start-stop-daemon, OpenRC does not notice a crash. Where /proc hides processes, neither can we.
	if [ $status = 0 ] && [ -d /proc/1 ] && [ ! -d "/proc/$pid" ]; then status=32; fi
fi
echo "status=$status"
