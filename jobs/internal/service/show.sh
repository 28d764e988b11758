# Starts a script for Host.Gather about units. That fails if it cannot tell the answers for several apart.
units=$# nl='
'
part() { printf '\036%s\n' "$1"; }
alone() { [ "$units" -eq 1 ]; }

# Prints the properties $1 of the units after it, and puts the units' own names in $ids.
show() {
	properties=$1
	shift
	rest=$(systemctl show -p "Id,Names,$properties" -- "$@") || exit
	n=0 ids=
	for name; do
		shown=$nl${rest%%"$nl$nl"*} rest=${rest#*"$nl$nl"}
		names=${shown#*"${nl}Names="} id=${shown#*"${nl}Id="}
		case " ${names%%"$nl"*} " in *" $name "*) ;; *) alone || exit ;; esac
		# systemctl is-enabled answers for SysV scripts out of turn.
		case $shown in *"${nl}SourcePath=/etc/init.d/"* | *"${nl}SourcePath=/etc/rc.d/init.d/"*) alone || exit ;; esac
		part $((n += 1))
		printf '%s\n' "$shown"
		ids="$ids ${id%%"$nl"*}"
	done
}
