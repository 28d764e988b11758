# Works on a user's file of keys. $follow is -L for one's own, and otherwise empty: then that user can
# swap any name for a link at any moment, so each directory is entered and checked, and no longer path is used.

# Prints mode in hex, uid, gid, links, size, time and identity.
if stat -c %u / >/dev/null 2>&1; then
	describe() { stat -c '%f %u %g %h %s %Y %d:%i' "$@"; }
	describe_input() { describe -L /dev/stdin; }
else
	describe() { stat -f '%Xp %u %g %l %z %m %d:%i' "$@"; }
	describe_input() { describe; }
fi

changed() { exit 91; }

# Succeeds if $1 is there, and ends the script if that cannot be told.
exists() {
	said=$(describe $follow "$1" 2>&1) && return
	case $said in *'No such file'* | *'Not a directory'*) return 1 ;; esac
	printf '%s\n' "$said" >&2
	exit 1
}

enter() {
	cd -P "$1" 2>/dev/null || { ls -d "$1/." >/dev/null; exit 1; }
	[ "$follow" ] || [ "$PWD" = "$1" ] || changed
}

# Succeeds for the description of a directory in which only root can have made a link.
only_roots() { [ "$2" = 0 ] && [ $((0x$1 & 022)) = 0 ]; }

# Prints those of the files after $1 that are there and are not $1, each before a NUL, and then another NUL.
list_others() {
	first=$1
	shift
	for other; do
		if [ -r "$other" ] && [ ! "$other" -ef "$first" ]; then printf '%s\000' "$other"; fi
	done
	printf '\000'
}

# Walks from the directory $2 along the names after it, as far as they exist, and prints the real path and the description
# of each before a NUL. There follow another NUL and the content, if that has at most $1 bytes. From /, it follows root's links.
look() {
	limit=$1 own=$follow trusted=
	[ "$2" != / ] || trusted=1
	exists "$2/." || return 0
	cd -P "$2" || return
	printf '%s\000' "$PWD" "$said"
	shift 2
	while [ $# -gt 1 ]; do
		if [ "$trusted" ] && only_roots $said; then follow=-L; else follow=$own trusted=; fi
		exists "./$1" || return 0
		case $said in 4???' '*) ;; *) printf '%s\000' "${PWD%/}/$1" "$said" && return ;; esac
		enter "${PWD%/}/$1"
		printf '%s\000' "$PWD" "$said"
		shift
	done
	follow=$own name=./$1
	exists "$name" || return 0
	printf '%s\000' "${PWD%/}/$1" "$said" ''
	set -- $said
	case $1 in 8???) [ "$5" -le "$limit" ] || return 0 ;; *) return 0 ;; esac
	{ [ "$follow" ] || [ "$(describe_input)" = "$said" ] || changed; cat; } <"$name"
}

# Makes, if need be, the names after $3 from the directory $1 on. Each gets the mode $2, and the owner $3 unless that is empty.
prepare() {
	enter "$1"
	mode=$2 owner=$3
	shift 3
	for name; do
		if mkdir -m 700 "./$name" 2>/dev/null; then restorecon "./$name" 2>/dev/null
		else [ -d "./$name" ] || mkdir -m 700 "./$name" || return
		fi
		enter "${PWD%/}/$name"
		chmod "$mode" . && { [ -z "$owner" ] || chown "$owner" .; } || return
	done
}

# Succeeds if the file named $1, seen from a stage, is as described in $2.
unchanged() {
	exists "../../$1" || said=
	[ "$said" = "$2" ]
}

# Puts what the function "content" prints in place of the file named $2 and described in $3, with the owner $4 and the mode $5.
# The stage, $1, is the one directory here in which the user can swap nothing.
replace() {
	enter "$1"
	[ -O . ] || changed
	umask 077
	set -C
	content | cat >"./$2" && chown -h "$4" "./$2" && chmod "$5" "./$2" && sync "./$2" || return
	unchanged "$2" "$3" || changed
	mv -f "./$2" ../../ || return
	sync ../../ 2>/dev/null || :
}

# Deletes the file named $2 and described in $3, from the stage $1.
remove() {
	enter "$1"
	unchanged "$2" "$3" || changed
	rm -f "../../$2"
}
