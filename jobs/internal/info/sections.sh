# Starts a script that prints what a host knows of itself, each section after a NUL and its name. A section whose
# tool is missing stays empty. It leaves the system, the host's name, the kernel and the machine in $1 to $4.
exec 2>/dev/null
section() { printf '\000%s\n' "$1"; }

set -f
set -- $(uname -snrm)
set +f

