# Sets $boot to a text that is different each time the host starts.
# A container may share its kernel's id, so the start of its first process counts too.
if [ -r /proc/sys/kernel/random/boot_id ]; then
	boot=$(cat /proc/sys/kernel/random/boot_id) && first=$(cat /proc/1/stat) || exit
	set -- ${first##*) }
	boot=$boot/${20}
else
	# The time of the boot will not do, since it moves whenever the clock is set.
	boot=$({ sysctl -n kern.bootsessionuuid || sysctl -b kern.boot_id | od -An -tx1 | tr -d ' \n'; } 2>/dev/null)
fi
