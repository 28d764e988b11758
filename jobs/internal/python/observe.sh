# Describes the virtualenv $venv or, if that is empty, the host's python3. Each line is a word and a value.
cd / || exit

# Succeeds if $venv has the one folder of packages that its interpreter uses, and sets $sites to that.
# Otherwise only the interpreter can say: it is a copy, was upgraded, or sees the system's packages too.
plain_layout() {
	set -- "$venv"/lib/*/site-packages
	sites=$1 series=${1%/*}
	[ $# = 1 ] && [ -d "$sites" ] && [ -z "$shared" ] && [ "$venv/bin/python" -ef "$home/${series##*/}" ]
}

ask() { sites=$("$1" -Ec 'import sys; print("\n".join(p for p in sys.path if p))'); }

# Fails unless the folder $1 is known to lack what it seems to lack.
searchable() { [ ! -d "$1" ] || { [ -r "$1" ] && [ -x "$1" ]; } || ls "$1/." >/dev/null; }

if [ -z "$venv" ]; then
	# No Python holds no packages. An error would stop the very plan that installs it again.
	command -v python3 >/dev/null || exit 0
	ask python3 || exit
elif [ -f "$venv/pyvenv.cfg" ]; then
	home= shared=
	while read -r line || [ "$line" ]; do
		case $line in
		'home = '*) home=${line#*= } ;;
		'include-system-site-packages'*[Tt]rue*) shared=1 ;;
		'uv = '*) echo 'made-by uv' ;;
		esac
	done <"$venv/pyvenv.cfg" || exit
	for dir in "$venv/bin" "$venv/lib" "$venv"/lib/*; do searchable "$dir" || exit; done
	if plain_layout || { [ -e "$venv/bin/python" ] && ask "$venv/bin/python"; }; then
		echo virtualenv ready
	else
		echo virtualenv broken
		sites=$(printf '%s\n' "$venv"/lib/*/site-packages)
	fi
elif [ -f "$venv/bin/activate" ] && [ -L "$venv/bin/python" ]; then
	echo virtualenv broken
	sites=$(printf '%s\n' "$venv"/lib/*/site-packages)
elif [ -d "$venv" ]; then
	searchable "$venv" || exit
	files=$(find "$venv/." -type f ! -name .gitignore ! -name CACHEDIR.TAG ! -name .lock 2>&1 | head -n 1)
	if [ "$files" ]; then echo virtualenv foreign; else echo virtualenv missing; fi
	exit
elif [ -e "$venv" ] || [ -L "$venv" ]; then
	echo virtualenv foreign
	exit
else
	top=$venv
	until [ -e "${top%/*}/" ] || [ -e "${top%/*}" ]; do top=${top%/*}; done
	[ -x "${top%/*}/" ] || searchable "${top%/*}/" || exit
	printf 'virtualenv missing\nmissing-from %s\n' "$top"
	exit
fi

set --
while IFS= read -r site; do
	searchable "$site" || exit
	# pip renames what it is about to remove to start with a tilde.
	for info in "$site"/[!~]*.dist-info "$site"/[!~]*.egg-info; do
		[ -e "$info" ] || continue
		searchable "$info" || exit
		case $info in
		*.egg-info) if [ -f "$info" ]; then set -- "$@" "$info"; elif [ -f "$info/PKG-INFO" ]; then set -- "$@" "$info/PKG-INFO"; fi ;;
		# Distributions strip RECORD from their own packages, so only in a virtualenv does its lack mean anything.
		"${venv:-none}"/*) if [ -f "$info/RECORD" ] && [ -s "$info/METADATA" ]; then set -- "$@" "$info/METADATA"; else printf 'unfinished %s\n' "$info"; fi ;;
		*) [ ! -f "$info/METADATA" ] || set -- "$@" "$info/METADATA" ;;
		esac
	done
done <<SITES
$sites
SITES

# Only the headers are read: the description after them is most of each file.
[ $# = 0 ] || awk 'BEGIN {
	for (i = 1; i < ARGC; i++) {
		print "package"
		while ((status = (getline line < ARGV[i])) > 0 && line !~ /^\r?$/)
			if (tolower(line) ~ /^(name|version|requires-dist):/) print line
		if (status < 0) { print ARGV[i] ": Permission denied" | "cat >&2"; exit 1 }
		close(ARGV[i])
	}
}' "$@"
