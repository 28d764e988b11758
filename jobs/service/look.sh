# Prints KEY=VALUE lines about the unit $name: systemd's properties, and in lower case what the disk holds.
if [ ! -d /run/systemd/system ]; then
	if [ -e /run/openrc/softlevel ]; then echo init=openrc; else echo init=other; fi
	exit 0
fi
nl='
'
shown=$nl$(systemctl show -p Id,LoadState,ActiveState,SubState,MainPID,Type,RemainAfterExit \
	-p NeedDaemonReload,FragmentPath,DropInPaths,WantedBy,RequiredBy,TriggeredBy -- "$name") || exit
printf '%s\n' "$shown"
id=${shown#*"${nl}Id="}
id=${id%%"$nl"*}

# The property UnitFileState is cached, and misses links changed by hand.
state=$(systemctl is-enabled -- "$id" 2>&1)
state=${state##*"$nl"}
printf 'state=%s\n' "$state"
if [ "$state" = indirect ]; then
	set -f
	for other in $(systemctl cat -- "$id" | sed -n 's/^[[:space:]]*Also[[:space:]]*=//p' | tr -d '\r'); do
		printf 'also=%s\n' "$(systemctl is-enabled -- "$other" 2>/dev/null)"
	done
	set +f
fi
for link in /etc/systemd/system/*.wants/"$id" /etc/systemd/system/*.requires/"$id"; do
	[ ! -L "$link" ] || printf 'link=%s\n' "$link"
done

template=
case $id in *@*) template=${id%%@*}@.${id##*.} ;; esac
for dir in /etc /run /usr/local/lib /usr/lib /lib; do
	for file in "$dir/systemd/system/$id" ${template:+"$dir/systemd/system/$template"}; do
		if [ -s "$file" ] && [ ! -L "$file" ]; then printf 'file=%s\n' "$file"; fi
		for dropin in "$file".d/*.conf; do
			if [ -s "$dropin" ]; then
				printf 'dropin=%s\n' "$dropin"
			elif [ -e "$dropin" ]; then
				printf 'blank=%s\n' "${dropin##*/}"
			fi
		done
	done
done
