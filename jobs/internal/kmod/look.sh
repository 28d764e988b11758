# Prints facts about the module $name, one to a line. $options names the parameters to show.
sys=/sys/module/$name
[ -d /sys/module ] || [ -e /proc/version ] || echo foreign

if ! modprobe=$(command -v modprobe); then
	echo modprobe none
elif [ "$modprobe" -ef /bin/busybox ]; then
	echo modprobe busybox
else
	# What it would do by itself, and as configured. A boot heeds the blacklist, which modprobe NAME does not.
	modprobe --show-depends --ignore-install -- "$name" 2>/dev/null | while read -r step; do printf 'plain %s\n' "$step"; done
	modprobe --show-depends -- "$name" 2>/dev/null | while read -r step; do printf 'asked %s\n' "$step"; done
	[ "$state" = blocked ] || [ -n "$(modprobe --show-depends --use-blacklist -- "$name" 2>/dev/null)" ] || echo blacklisted
fi

seen=/
for file in /etc/modules /etc/modules-load.d/*.conf /run/modules-load.d/*.conf /usr/local/lib/modules-load.d/*.conf /usr/lib/modules-load.d/*.conf; do
	# A file hides the later ones of its name.
	case $seen in */"${file##*/}"/*) continue ;; esac
	[ -e "$file" ] || continue
	seen=$seen${file##*/}/
	while read -r word _ || [ -n "$word" ]; do
		case $word in '' | '#'* | ';'*) ;; *) printf 'listed %s %s\n' "$word" "$file" ;; esac
		word=
	done 2>/dev/null <"$file"
done

for option in $options; do
	{ read -r value <"$sys/parameters/$option"; } 2>/dev/null && printf 'parameter %s %s\n' "$option" "$value"
done

[ -e "$sys/initstate" ] || exit 0
echo loaded
for holder in "$sys"/holders/*; do [ ! -e "$holder" ] || echo "use the module ${holder##*/} needs it"; done
{ read -r count <"$sys/refcnt"; } 2>/dev/null && [ "$count" != 0 ] && echo 'use it is in use'
# Neither a device nor an interface adds to that count, and both go with the module.
for device in "$sys"/drivers/*/*/driver; do [ ! -e "$device" ] || { device=${device%/*}; echo "use it drives the device ${device##*/}"; }; done
for alias in $(modinfo -F alias -- "$name" 2>/dev/null); do
	case $alias in rtnl-link-*)
		links=$(ip -o link show up type "${alias#rtnl-link-}" 2>/dev/null) && [ -z "$links" ] || echo "use a network interface of the type ${alias#rtnl-link-} may be up"
	esac
done
