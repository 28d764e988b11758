# The host's half of package files. Each call runs in a subshell of its own.
# Paths are absolute, so none reads as an option.

tf_lost=90 tf_changed=91 tf_busy=92 tf_full=94

# tf_stat prints the mode in hex, uid, gid, size and time of what $1 leads to.
# tf_clone creates $2 with the ACL, label and extended attributes of $1, where cp can. If it sets $cloned, with the mode too.
# $tf_self is our own uid:gid, where the owner of / tells that.
if tf_self=$(stat -c %u:%g /); then
	[ -O / ] && [ -G / ] || tf_self=
	tf_stat() { stat -L -c '%f %u %g %s %Y' "$1"; }
	tf_sync() { sync "$1"; }
	tf_clone() {
		tf_bare "$1" "$2" 2>/dev/null
		if ! tf_busybox_cp; then
			said=$(cp --attributes-only --preserve=all --no-preserve=timestamps,links "$1" "$2" 2>&1) && cloned=yes && return
			case $said in 'cp: unrecognized option'* | 'cp: invalid option'*) ;; *) printf '%s\n' "$said" >&2 && return 1 ;; esac
		fi
		! command -v setfacl >/dev/null || getfacl -cnp "$1" | setfacl --set-file=- "$2"
	}
else
	tf_self=
	tf_stat() { stat -L -f '%Xp %u %g %z %m' "$1"; }
	tf_sync() { if command -v fsync >/dev/null; then fsync "$1"; else sync; fi; }
	tf_clone() { cp -p "$1" "$2"; }
fi

tf_busybox_cp() { [ /bin/cp -ef /bin/busybox ]; }

# Creates $2 without the ACL that it would get from its directory's default. Newer releases of cp leave that in place if $1 has none.
tf_bare() {
	if command -v setfacl >/dev/null; then true >"$2" && setfacl -b "$2"
	elif ! tf_busybox_cp; then cp --attributes-only --no-preserve=mode "$1" "$2"
	elif command -v setfattr >/dev/null; then true >"$2" && setfattr -x system.posix_acl_access "$2"
	fi
}

# Is tf_clone for the files after $1, into that directory. Only GNU's cp can.
tf_clone_all() {
	! tf_busybox_cp || return
	if command -v setfacl >/dev/null; then setfacl -k "$1"; else cp --attributes-only --no-preserve=mode -t "$@"; fi
	exec cp --attributes-only --preserve=all --no-preserve=timestamps,links -t "$@"
}

# Prints the SHA-256 of its input, which has $1 bytes, and perhaps more after a space. openssl is slow to start, and then the fastest.
tf_digest() {
	if [ "$1" -gt 2000000 ] && command -v openssl >/dev/null && openssl dgst -sha256 -r </dev/null >/dev/null 2>&1; then openssl dgst -sha256 -r
	elif command -v sha256sum >/dev/null; then sha256sum
	elif command -v sha256 >/dev/null; then sha256
	elif command -v shasum >/dev/null; then shasum -a 256
	else openssl dgst -sha256 -r
	fi
}

# Sets $real to where the links in the last element of $1 lead. The dot keeps a final newline.
tf_resolve() {
	real=$1 hops=0
	while [ -L "$real" ] && [ $((hops += 1)) -le 40 ]; do
		next=$(readlink -n "$real" && echo .) || return
		case $next in /*) real=${next%.} ;; *) real=${real%/*}/${next%.} ;; esac
		while [ "${real%/}" ] && [ "${real%/}" != "$real" ]; do real=${real%/}; done
		if cd -P "$real" 2>/dev/null; then real=$PWD
		elif cd -P "${real%/*}/" 2>/dev/null; then real=${PWD%/}/${real##*/}
		fi
	done
	[ "$hops" -le 40 ] || { echo 'Too many levels of symbolic links' >&2 && return 1; }
}

# Prints where $1 leads, a NUL and a line of tf_stat. For a regular file there follows "c" and
# its content if it has at most $2 bytes, or else, if $3 is true, "d" and its digest.
tf_inspect() {
	tf_resolve "$1" || return
	printf '%s\000' "$real"
	# The kernel follows the links here, so that its rules for links in /tmp apply.
	found=$(tf_stat "$1") || return
	echo "$found"
	[ -f "$real" ] || return 0
	set -- "$2" "$3" $found
	if [ "$6" -le "$1" ]; then printf c && cat <"$real"
	elif "$2"; then printf d && tf_digest "$6" <"$real"
	fi
}

# Succeeds if another job is in $lock, and prints its token and its last sign of life.
tf_rival() {
	for rival in "$lock"/job-*; do
		if [ "$rival" != "$stage" ] && [ -d "$rival" ]; then
			echo "${rival##*/} $(tf_stat "$rival" 2>/dev/null)"
			return
		fi
	done
	return 1
}

# Where all may write, such as in /tmp, whoever owns the lock could swap the files in it.
tf_foreign() { [ -L "$lock" ] || { [ -k "$parent" ] && [ -e "$lock" ] && [ ! -O "$lock" ]; }; }

# Takes the lock that the directory $1 would be in. A job holds a lock if it enters and finds itself alone.
tf_lock() {
	stage=$1 lock=${1%/*} mode=700
	parent=${lock%/*}/
	[ -d "$parent" ] || { ls -d "$parent" >/dev/null; return 1; }
	[ ! -g "$parent" ] || mode=2700
	umask 022
	# A job that is leaving can take the lock directory away under mkdir.
	for _ in 1 2 3 4 5; do
		said="$lock is not ours: Operation not permitted"
		[ ! -L "$lock" ] || break
		! tf_rival || return $tf_busy
		if ! tf_foreign && said=$(mkdir -p -m $mode "$stage" 2>&1) && ! tf_foreign; then
			# The mkdir of uutils takes the setgid bit from what it makes on the way.
			[ $mode = 700 ] || [ -g "$lock" ] || chgrp --reference="$lock" "$stage" 2>/dev/null
			tf_rival || return 0
			tf_unlock "$stage"
			return $tf_busy
		fi
		rmdir "$stage" "$lock" 2>/dev/null
	done
	printf '%s\n' "$said" >&2
	return 1
}

# Ends the hold of the job whose directory is $1. With that goes all it staged, so it can swap in nothing more.
tf_unlock() { rmdir "$1" "${1%/*}" 2>/dev/null || { rm -rf "$1" && { rmdir "${1%/*}" 2>/dev/null || :; }; }; }

# Is tf_unlock for a silent job. What another user left can only be moved aside, to $2.
tf_break() { tf_unlock "$1" 2>/dev/null || { [ -d "$1" ] && mv "${1%/*}" "$2"; }; }

# The steps of a write. They use $stage, $staged, $target, $owner, $mode and $old_mode.

tf_fail() {
	[ -d "$stage" ] || exit $tf_lost
	rm -f "$staged"
	exit "${1:-1}"
}

tf_begin() {
	[ -d "$stage" ] || return
	[ ! -e "$staged" ] || rm -f "$staged" || return
	if [ -f "$target" ] && [ -r "$target" ]; then
		tf_clone "$target" "$staged" && { [ ! -e "$staged" ] || [ -w "$staged" ] || { cloned= && chmod u+w "$staged"; }; }
	fi
}

# Stages what the function "content" prints. When the shell's own printf fails, only cat will say why.
tf_fill() { content 2>/dev/null >"$staged" || content | cat >"$staged"; }

tf_owned() { [ -z "$owner" ] || { [ "$owner" = "$tf_self" ] && [ -O "$1" ] && [ -G "$1" ]; }; }

# A clone has the old mode already, but a write or a chown clears its setuid and setgid bits.
tf_moded() { [ -z "$mode" ] || { [ "$cloned" ] && [ "$mode" = "$old_mode" ] && [ "${mode#0}" != "$mode" ]; }; }

tf_permit() { { tf_owned "$1" || chown "$owner" "$1"; } && { tf_moded || chmod "$mode" "$1"; }; }

tf_seal() { tf_sync "$staged" && tf_permit "$staged"; }

# Succeeds if the target has the numbers $1 and the digest $2 or, without $1, is not there.
tf_unchanged() {
	[ ! -L "$target" ] || return
	[ "$1" ] || { [ ! -e "$target" ]; return; }
	[ -f "$target" ] && set -- "$1" "$2" $(tf_stat "$target") || return
	[ "$1" = "$((0x$3 & 07777)) $(($4 & 0xffffffff)) $(($5 & 0xffffffff)) $6 $(($7 & 0xffffffff))" ] || return
	[ -z "$2" ] || { sum=$(tf_digest "$6" <"$target") && [ "${sum%% *}" = "$2" ]; }
}

tf_swap() {
	tf_unchanged "$@" || tf_fail $tf_changed
	if said=$(mv -f "$staged" "$target" 2>&1); then
		tf_sync "${target%/*}/" 2>/dev/null || : # Not every directory can be read or synced.
	else
		case $said in *' busy' | *' busy (os error '??')') tf_overwrite ;; *) printf '%s\n' "$said" >&2 && return 1 ;; esac
	fi
}

# A bind mount cannot be replaced. If the new content does not fit, the old goes back.
tf_overwrite() {
	old=$stage/old
	[ "$old" != "$staged" ] || old=$old.1
	cat <"$target" >"$old" || return
	if cat <"$staged" >"$target"; then tf_sync "$target" && tf_permit "$target"
	else cat <"$old" >"$target"; false
	fi
}

# Adds what the function "content" prints to the private file $file.
tf_append() {
	umask 077
	{ [ -d "${file%/*}" ] || { (umask 022 && mkdir -p "${file%/*/*}/") && mkdir -p "${file%/*}"; }; } && true >>"$file" || return
	content >>"$file" && tf_sync "$file" || return $tf_full
}
