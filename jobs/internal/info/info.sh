# Nothing here asks a name server, a directory or a mounted file system, so nothing waits on one.
case $1 in Linux | Darwin | '') ;; *) printf %s "$1" && exit 100 ;; esac
section uname; echo "$@"
section hosts; [ -z "$2" ] || grep -iF -e "$2" /etc/hosts

if [ "$1" = Darwin ]; then
	section sw_vers; sw_vers -productVersion
	section cpus; sysctl -n hw.logicalcpu
	section memsize; sysctl -n hw.memsize
	section ifconfig; ifconfig -a
	section route4; route -n get default
	section route6; route -n get -inet6 default
	section mount; mount
	section diskutil
	diskutil list physical | while read -r disk _; do
		case $disk in /dev/disk*) diskutil info "$disk" ;; esac
	done
	for key in UniqueID PrimaryGroupID NFSHomeDirectory UserShell; do
		section "Users $key"; dscl . -list /Users $key
	done
	for key in PrimaryGroupID GroupMembership; do
		section "Groups $key"; dscl . -list /Groups $key
	done
	exit 0
fi

section os-release; cat /etc/os-release || cat /usr/lib/os-release
section cpus; grep -c '^cpu[0-9]' /proc/stat
section meminfo; read -r line </proc/meminfo && echo "$line"
section link; ip -o link show
section address; ip -o address show
section route4; ip -o -4 route show 0.0.0.0/0
section route6; ip -o -6 route show ::/0
section mounts; cat /proc/self/mounts
section passwd; cat /etc/passwd
section group; cat /etc/group
section block
for disk in /sys/block/*; do
	# Loop, RAM, RAID and mapped devices have no device behind them.
	[ -e "$disk/device" ] || continue
	sectors= hidden= model=
	read -r sectors <"$disk/size"
	read -r hidden <"$disk/hidden"
	read -r model <"$disk/device/model"
	[ "$hidden" = 1 ] || printf '%s %s %s\n' "${disk##*/}" "$sectors" "$model"
done
exit 0
