# Prints KEY=VALUE lines about the unit $name: systemd's properties, and in lower case what the disk holds.
if [ ! -d /run/systemd/system ]; then
	if [ -e /run/openrc/softlevel ]; then echo init=openrc; else echo init=other; fi
	exit 0
fi
nl='
'
shown=$nl$(systemctl show -p Id,LoadState,ActiveState,SubState,MainPID,Type,RemainAfterExit \
	-p NeedDaemonReload,FragmentPath,DropInPaths,SourcePath,WantedBy,RequiredBy,TriggeredBy -- "$name") || exit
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
if [ "$state" = enabled ]; then
	# Only what bears on [Install] leaves the host, since the rest may hold secrets.
	systemctl cat -- "$id" 2>/dev/null | awk '
		{ sub(/\r$/, ""); sub(/^(\357\273\277)?[ \t]*/, "") }
		/^# \// { if (blank || NR == 1) print "install=" $0 }
		{ blank = $0 == "" }
		/^[#;]/ { next }
		sub(/\\$/, " ") { begun = begun $0; next }
		{ $0 = begun $0; begun = "" }
		/^(\[|(Wanted|Required|Upheld)By[ \t]*=)/ { print "install=" $0 }'
fi
for dir in /etc /run /usr/local/lib /usr/lib /lib; do
	for link in "$dir"/systemd/system/*.wants/"$id" "$dir"/systemd/system/*.requires/"$id" "$dir"/systemd/system/*.upholds/"$id"; do
		[ ! -L "$link" ] || printf 'link=%s\n' "$link"
	done
done

# systemd does not follow the daemon of a SysV script, and counts it as active until it is told to stop it.
case $shown in *"${nl}SourcePath=/etc/init.d/"* | *"${nl}SourcePath=/etc/rc.d/init.d/"*)
	script=${shown#*"${nl}SourcePath="}
	script=${script%%"$nl"*}
	printf 'script=%s\n' "$script"
	case $shown$nl in *"${nl}ActiveState=active$nl"*)
		if grep -qs status "$script"; then
			said=$(SYSTEMCTL_SKIP_REDIRECT=1 _SYSTEMCTL_SKIP_REDIRECT=1 "$script" status 2>&1 </dev/null)
			status=$?
			# A script that cannot tell fails as one does whose daemon has died.
			case $said in *[Uu]sage* | *USAGE* | *'ermission denied'* | *'not permitted'* | *'yntax error'*) ;; *) echo "status=$status" ;; esac
		fi
	esac
esac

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
