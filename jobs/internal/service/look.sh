# Follows show.sh. Prints KEY=VALUE lines about each unit: systemd's properties, and in lower case what the disk holds.
if [ ! -d /run/systemd/system ]; then
	alone || exit
	part 1
	if [ -e /run/openrc/softlevel ]; then echo init=openrc; else echo init=other; fi
	exit 0
fi

# Prints the links, files and drop-ins of the unit $id.
list_files() {
	template=
	case $id in *@*) template=${id%%@*}@.${id##*.} ;; esac
	printf 'admin=%s\n' "$tf_admin"
	for dir in "$tf_admin" "$tf_runtime" ${tf_data:+/etc/systemd/user "$tf_data"} /usr/local/lib/systemd/$tf_scope /usr/lib/systemd/$tf_scope /lib/systemd/$tf_scope; do
		for link in "$dir"/*.wants/"$id" "$dir"/*.requires/"$id" "$dir"/*.upholds/"$id"; do
			[ ! -L "$link" ] || printf 'link=%s\n' "$link"
		done
		for file in "$dir/$id" ${template:+"$dir/$template"}; do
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
}

# Prints what bears on [Install] in the files of the units after $1, which has their numbers. The rest may hold secrets.
print_install() {
	numbers=$1
	shift
	systemctl cat -- "$@" 2>/dev/null | awk -v numbers="$numbers" '
		BEGIN { count = split(numbers, number, " ") }
		{ sub(/\r$/, ""); sub(/^(\357\273\277)?[ \t]*/, "") }
		/^# \// && (blank || NR == 1) {
			if ($0 !~ /\.conf$/ && ++seen <= count) print "\036" number[seen]
			print "install=" $0
		}
		{ blank = $0 == "" }
		/^[#;]/ { next }
		sub(/\\$/, " ") { begun = begun $0; next }
		{ $0 = begun $0; begun = "" }
		/^(\[|(Wanted|Required|Upheld)By[ \t]*=)/ { print "install=" $0 }
		END { exit (count > 1 && seen != count) }'
}

if [ "$tf_offline" ]; then
	alone || exit
	part 1
	id=$1
	printf 'Id=%s\nActiveState=inactive\nSubState=dead\noffline=yes\n' "$id"
	state=$(systemctl is-enabled -- "$id" 2>&1)
	printf 'state=%s\n' "${state##*"$nl"}"
	list_files
	exit 0
fi

show LoadState,ActiveState,SubState,MainPID,Type,RemainAfterExit,NeedDaemonReload,FragmentPath,DropInPaths,SourcePath,WantedBy,RequiredBy,TriggeredBy "$@"
set -f
set -- $ids

# The property UnitFileState is cached, and misses links changed by hand.
states=$(systemctl is-enabled -- "$@" 2>&1)
if alone; then states=${states##*"$nl"}; else case $states in *' '*) exit 1 ;; esac; fi
n=0 enabled= numbers=
for id; do
	state=${states%%"$nl"*}
	states=${states#"$state"}
	states=${states#"$nl"}
	[ "$state" ] || alone || exit
	part $((n += 1))
	printf 'state=%s\n' "$state"
	case $state in
	enabled) enabled="$enabled $id" numbers="$numbers $n" ;;
	indirect)
		for other in $(systemctl cat -- "$id" | sed -n 's/^[[:space:]]*Also[[:space:]]*=//p' | tr -d '\r'); do
			printf 'also=%s\n' "$(systemctl is-enabled -- "$other" 2>/dev/null)"
		done
	esac
	set +f
	list_files
	set -f
done
[ -z "$enabled" ] || print_install "$numbers" $enabled
