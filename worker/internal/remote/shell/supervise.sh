# Runs one command and watches over it. Defined beforehand:
#   script, input  print the command's text and, if $has_input is set, its standard input
#   abandon        is called when the session's input ends, or has a line, before the command ends
#   pass           copies output, and fails when it can take no more
#   pulse          is called every two seconds, if $pulsing is set
#   report         prints the closing markers and its argument
# Descriptors: 3 is the session's input, 4 and 5 are the command's output and errors.

# Passes output on. Once the session has gone it keeps reading, so that a daemon
# or an unfinished transaction does not die of a broken pipe.
relay() {
	{ { pass || exec cat >/dev/null; } <&9 3<&- 4>&- 5>&- & } 9<&0
}

# Runs a program in a process group of its own. Job control works only in a fresh shell.
apart() {
	command -v setsid >/dev/null && exec setsid "$@"
	exec /bin/sh -c 'set -m; "$@"; exit' /bin/sh "$@"
}

# Prints the id of the command's process group, and later its exit code. The
# command is in the foreground, since in the background it would ignore SIGINT.
launch() {
	if [ "$has_input" ]; then { input 2>/dev/null 3<&- 4>&- 5>&- 6>&- & } | execute; else execute; fi
} 6>&1

execute() {
	script | (apart /bin/sh -c 'echo $$ >&6; exec 6>&- 2>&5 5>&-; eval "exec 7<&-; $(cat <&7)"' /bin/sh \
		7<&0 <&8 >&4 3<&- 4>&- 8<&-)
	echo $? >&6
} 8<&0

signal() { kill "-$1" "-$group" || kill "-$1" "$group"; }

# Waits, for $1 tenths of a second at most, until the group is empty.
outwait() {
	left=$1
	while [ "$left" -gt 0 ] && signal 0; do
		sleep 0.1 || { sleep 1 && left=$((left - 9)); }
		left=$((left - 1))
	done
	[ "$left" -gt 0 ]
}

stop() {
	signal TERM
	signal CONT
	outwait 20 || { signal KILL && outwait 10; }
}

# Takes its sleep with it when it is ended: one left running would keep the account in use.
beat() {
	spared=$!
	trap '[ "$!" = "$spared" ] || kill -KILL $!; wait; exit' TERM
	while { sleep 2 & wait $!; } && spared=$! && signal 0; do pulse; done
}

watch() {
	read -r group
	{
		read -r _ <&3
		trap '' TERM
		abandon
	} 4>&- 5>&- &
	helpers=$!
	if [ "$pulsing" ]; then
		beat 3<&- 4>&- 5>&- &
		helpers="$helpers $!"
	fi
	read -r status
	kill $helpers
	wait
	report "$status" >&4 2>&5
}

exec 3<&0 4>&1 5>&2 </dev/null >/dev/null 2>&1
{ { launch | watch >/dev/null; } 4>&1 | relay >&4; } 5>&1 | relay >&5
