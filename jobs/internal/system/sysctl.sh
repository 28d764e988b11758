# Prints a line that says what $key is, and its value if it has one. Then, each after a NUL, the name and the text of
# every file of settings, the folders in the order in which they hide each other's files.
[ -d /proc/sys/kernel ] || { echo foreign; exit 0; }
[ ! -d /run/systemd/system ] || printf 'systemd '
if [ ! -f "$key" ]; then
	echo missing
else
	case $(stat -c %a "$key") in
	2??) echo action ;;
	??0) echo secret && cat "$key" || exit ;;
	*) echo value && cat "$key" || exit ;;
	esac
fi
for file in /etc/sysctl.d/*.conf /run/sysctl.d/*.conf /usr/local/lib/sysctl.d/*.conf /usr/lib/sysctl.d/*.conf /lib/sysctl.d/*.conf /etc/sysctl.conf /etc/ufw/sysctl.conf; do
	[ -e "$file" ] && [ ! -d "$file" ] || continue
	case $file in
	/lib/*) [ ! -L /lib ] || continue ;;
	# That of a setting which this account may not read either.
	/etc/sysctl.d/99-tfsystem-*) [ -r "$file" ] || continue ;;
	# Only an enabled ufw applies its file. A line that was made a comment must be found in any case.
	/etc/ufw/*) [ -r "$file" ] && grep -qsiE '^(ENABLED="?yes|# overridden by tfsystem: )' /etc/ufw/ufw.conf "$file" || continue ;;
	esac
	printf '\000%s\000' "$file"
	tr -d '\000' <"$file" || exit
done
