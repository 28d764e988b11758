# Works in the ~/.ssh of $home. $follow is -L in one's own home, and otherwise empty: then the owner can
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

# Prints where the home really is and a NUL. As far as they exist, there follow
# a line each on the home, .ssh and authorized_keys, and the content if that has at most $1 bytes.
look() {
	exists "$home/." || return 0
	cd -P "$home" || return
	printf '%s\000' "$PWD"
	describe . || return
	exists .ssh || return 0
	printf '%s\n' "$said"
	case $said in 4???' '*) ;; *) return 0 ;; esac
	enter "${PWD%/}/.ssh"
	exists authorized_keys || return 0
	printf '%s\n' "$said"
	set -- "$1" $said
	case $2 in 8???) [ "$6" -le "$1" ] || return 0 ;; *) return 0 ;; esac
	{ [ "$follow" ] || [ "$(describe_input)" = "$said" ] || changed; cat; } <authorized_keys
}

# Makes .ssh, if need be, and gives it to $1 unless that is empty.
prepare() {
	enter "$home"
	if mkdir -m 700 .ssh 2>/dev/null; then restorecon .ssh 2>/dev/null
	else [ -d .ssh ] || mkdir -m 700 .ssh || return
	fi
	enter "${home%/}/.ssh"
	chmod 00700 . && { [ -z "$1" ] || chown "$1" .; }
}

# Succeeds if the keys, seen from a stage, are as described in $1.
unchanged() {
	exists ../../authorized_keys || said=
	[ "$said" = "$1" ]
}

# Puts what the function "content" prints in place of the keys described in $2, with the owner $3 and the mode $4.
# The stage, $1, is the one directory here in which the user can swap nothing.
replace() {
	enter "$1"
	[ -O . ] || changed
	umask 077
	set -C
	content | cat >authorized_keys && chown -h "$3" authorized_keys && chmod "$4" authorized_keys && sync authorized_keys || return
	unchanged "$2" || changed
	mv -f authorized_keys ../../ || return
	sync ../../ 2>/dev/null || :
}

# Deletes the keys described in $2, from the stage $1.
remove() {
	enter "$1"
	unchanged "$2" || changed
	rm -f ../../authorized_keys
}
