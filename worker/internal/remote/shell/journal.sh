# A journal is a private directory in which one command leaves its outcome:
#   boot.ID      is the boot that it was made in
#   fence        is made by the one who may start the command
#   forgone      says that the fence was closed without a start
#   alive        is a pipe that is open for writing as long as the command is watched over
#   stop         is a pipe that takes a line to stop it, after which "stopped" exists
#   out, err     are its output
#   status.WORD  is how it ended

prefix=tfsystem-journal-
read -r boot 2>/dev/null </proc/sys/kernel/random/boot_id || boot=$(
	PATH=$PATH:/sbin:/usr/sbin
	{ sysctl -n kern.bootsessionuuid || sysctl -b kern.boot_id | od -An -tx1 | tr -d ' \n'; } 2>/dev/null
)
boot=boot.$boot

# Others can take the name of a journal that has gone, so all work is done from inside, by relative names.
enter() { cd -P "$1" 2>/dev/null && [ "$PWD" = "$1" ]; }

ended() {
	set -- status.*
	[ -e "$1" ] && status=${1#status.}
}

# Makes the journal named $1, and prints its path.
create() {
	for place in /var/tmp /tmp "$HOME"; do
		cd -P "$place" && mkdir -m 700 "$1" && cd "$1" || continue
		mkfifo -m 666 alive stop && true >"$boot" && printf %s "$PWD" && return
		remove "$PWD"
	done
	return 1
}

# The boot goes before the fence, so that whoever makes the fence anew starts nothing.
remove() {
	enter "$1" || return 0
	rm -f ./*
	rmdir fence forgone "$1"
} 2>/dev/null

# Removes the journals of over a week ago, unless their command may still be running.
sweep() {
	for old in /var/tmp/"$prefix"* /tmp/"$prefix"* "$HOME/$prefix"*; do
		[ -d "$old" ] && [ ! -L "$old" ] && cd -P "$old" && [ "$(find . -prune -mtime +6)" ] || continue
		case ${PWD##*/} in "$prefix"*) [ -e "$boot" ] && [ -e out ] && ! ended || remove "$PWD" ;; esac
	done
} 2>/dev/null

# Succeeds if the command has not started, and now never will.
forgo() {
	enter "$1" || return
	! mkdir fence || { [ -O "$boot" ] && mkdir forgone; }
	[ -d forgone ] && [ -O "$boot" ] && [ ! -L "$boot" ]
} 2>/dev/null

# Gives the journal $1 to the user $2.
hand_over() { enter "$1" && [ -O . ] && chown -- "$2" .; } 2>/dev/null
