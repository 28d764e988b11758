# What the user $name leaves on a host must not pass to the next account with its uid.
# So its home is sealed: root gets the directory, with mode 0700 and a note of what it was. All beneath stays as it is.
note=.tfsystem-former-owner

# Gives the mailbox to $1. Anybody may have put something else under its name.
give_mail() {
	for box in "/var/mail/$name" "/var/spool/mail/$name"; do
		[ ! -f "$box" ] || find "$box" -prune -type f -links 1 -exec chown -h "$1" {} + || return
	done
}

# Seals $1 if it belongs to the uid $2, whose group is $3.
seal_home() (
	cd -P "$1" 2>/dev/null || exit 0
	found=$(stat -c '%u %g %a' .) || exit
	[ "${found%% *}" = "$2" ] || exit 0
	# Other hosts may use it, and there the user lives on.
	case $(stat -f -c %T .) in nfs* | cifs | smb* | afs | ceph | fuse | fuseblk | gfs* | gpfs | lustre | ocfs2) exit 0 ;; esac
	chown 0:0 . && chmod 700 . && rm -rf $note && (umask 077 && printf '%s\n' "$found $3 $name" >$note) && exit
	chown "$2:$(set -- $found && echo "$2")" . && chmod "${found##* }" .
	exit 1
)

# Reads the note of the sealed home $1. Only root can have put it there.
read_note() {
	[ -f "$1/$note" ] && [ -O "$1" ] && [ -O "$1/$note" ] && [ ! -L "$1/$note" ] &&
		read -r old_uid old_group old_mode old_gid old_name <"$1/$note"
}

# Gives $1, if it was sealed for this user, to the uid $2 with the group $3. The directory comes last, so nobody can meddle.
unseal_home() (
	cd -P "$1" 2>/dev/null && read_note . && [ "$old_name" = "$name" ] || exit 0
	[ "$old_uid" = "$2" ] || find . -xdev -mindepth 1 -user "$old_uid" -exec chown -h "$2" {} + || exit
	[ "$old_gid" = "$3" ] || find . -xdev -mindepth 1 -group "$old_gid" -exec chgrp -h "$3" {} + || exit
	[ "$old_group" != "$old_gid" ] || old_group=$3
	rm $note && chown "$2:$old_group" . && chmod "$old_mode" .
)

# Takes the mailbox from the user, and the home $1 unless that is empty. Only cron can reach a crontab, and it goes by the name.
seal() { give_mail 0 && { [ -z "$1" ] || seal_home "$@"; }; }

# Undoes seal, for a user who may now have other ids. Cron ignores a table of another uid than the user's or root's.
reclaim() {
	for table in "/var/spool/cron/crontabs/$name" "/var/spool/cron/tabs/$name" "/var/spool/cron/$name"; do
		[ ! -f "$table" ] || [ -O "$table" ] || chown -h "$2" "$table" || return
	done
	give_mail "$2" && unseal_home "$@"
}

# Is reclaim for the user as /etc/passwd has it.
reclaim_as_listed() {
	while IFS=: read -r listed _ uid gid _ home _; do
		[ "$listed" != "$name" ] || { reclaim "$home" "$uid" "$gid"; return; }
	done </etc/passwd
}

# Prints the home, which is $1 or else useradd's choice, after what is there: "file", "sealed" and for whom, or "there" for a directory.
check_home() {
	base=/home
	if [ -z "$1" ] && [ -r /etc/default/useradd ]; then
		while IFS== read -r setting value; do [ "$setting" != HOME ] || base=$value; done </etc/default/useradd
	fi
	home=${1:-$base/$name}
	if [ ! -d "$home" ] && [ ! -c "$home" ] && { [ -e "$home" ] || [ -L "$home" ]; }; then printf 'file::%s' "$home"
	elif read_note "$home" && [ "$old_name" != "$name" ]; then printf 'sealed:%s:%s' "$old_name" "$home"
	elif [ -d "$home" ]; then printf 'there::%s' "$home"
	fi
}
