# Starts a command unless that has been done, and follows its journal. Defined beforehand, with journal.sh:
#   $journal    is the journal's path
#   supervised  runs the command, and stops it when a line comes on its input
#   say         prints the closing markers and its argument
# Descriptors: 3 is the session's input, 4 and 5 are its output and errors.

# Its output ends once the fence is closed. The command then has no tie to the session.
start() {
	exec 3<&- 4>&- 5>&- 9<>alive 0<>stop
	true >>out && true >>err && mkdir fence && [ -e "$boot" ] || return
	[ "$boot" != boot. ] || sync # Nothing else would tell of a fence that a crash has lost.
	exec >>out 2>>err
	(
		exec 9>&-
		cd "$origin" 2>/dev/null || cd /
		supervised
	)
	: # This shell stays, to hold "alive" open.
}

# Takes its sleep with it when it is ended: one left running would keep the account in use.
nap() {
	trap 'kill -KILL $!; exit' TERM
	{ sleep "$1" >/dev/null & wait $!; } || { sleep 1 >/dev/null & wait $!; }
}

# The output ends in markers, which may be a little behind the status, and are missing if it was cut off.
await_end() {
	read -r _ <&8
	if ended; then
		for pause in 0.01 0.05 0.2 0.5 1 2; do echo && nap $pause; done
		echo "$status cut"
	elif [ -d forgone ]; then
		echo forgone
	else
		echo lost
	fi
}

# Prints a line whenever there may be more output, and at last one that says how it ended.
prompt() {
	exec 4>&- 5>&-
	while nap 0.5 && echo; do :; done &
	helpers=$!
	await_end &
	helpers="$helpers $!"
	while read -r _ <&3; do echo 1<>stop; done
	kill $helpers
	wait
}

follow() {
	read -r _
	exec 6<out 7<err 9<>alive 8<alive 9>&-
	prompt | while read -r words; do
		[ ! -s out ] || cat <&6 >&4
		[ ! -s err ] || cat <&7 >&5
		[ -z "$words" ] || say "$words" >&4 2>&5
	done
}

origin=$PWD
if enter "$journal" && [ -O . ] && [ -p alive ]; then
	exec 3<&0 4>&1 5>&2 </dev/null >/dev/null 2>&1
	# The command is in the foreground, so only this shell's end frees the session while it runs.
	start | {
		(follow)
		kill -KILL $$
	}
else
	say lost
	read -r _
fi
