# Fetches a URL into $file, and prints the headers of each response. Its input has a line with the URL, one with the proxy, and
# two for each header: as it is, and quoted for curl. With headers it follows no redirect. None of these reaches a command line.
# $redirects are the schemes that curl may be led to. $secret is set if there are credentials or headers.
PATH=$PATH:/usr/local/bin LC_ALL=C
export LC_ALL

# For a server that does not say how much it sends: just over 16 GiB, in blocks of 512 bytes.
ulimit -c 0
ulimit -f 33554433 2>/dev/null
true >"$file" || exit
IFS= read -r url
IFS= read -r proxy
if [ "$proxy" ]; then
	unset no_proxy NO_PROXY all_proxy ALL_PROXY HTTP_PROXY HTTPS_PROXY
	export http_proxy="$proxy" https_proxy="$proxy"
fi
for_curl= for_wget=
set --
while IFS= read -r header && IFS= read -r quoted; do
	for_curl="${for_curl}header = \"$quoted\"
"
	for_wget="${for_wget}header = $header
"
done

if command -v curl >/dev/null; then
	# -q: no .curlrc can turn off the check of certificates.
	printf 'url = "%s"\n%s\n' "$url" "${for_curl:-location}" | curl -q --config - --globoff --silent --show-error --fail --max-redirs 20 \
		--proto-redir "=$redirects" --connect-timeout 60 --speed-limit 1 --speed-time 60 --dump-header - --output "$file"
	exit
fi
command -v wget >/dev/null || exit 127

help=$(wget --help 2>&1)
case $help in
*--input-file*)
	get() {
		printf '%s\n' "$url" | wget "$@" --input-file=- --no-verbose --server-response --check-certificate --auth-no-challenge \
			--tries=1 --timeout=60 --output-document="$file"
	}
	[ "$for_wget$proxy" ] || { get; exit; }
	[ -z "$for_wget" ] || set -- --max-redirect=0
	# wget reads settings only from a regular file, so they go into one that has lost its name.
	settings=${file%/*}/settings.tfsystem-lock
	exec 4>"$settings" 3<"$settings"
	rm "$settings" || exit
	# They take the place of the system's, which may name a proxy.
	{ [ "$proxy" ] || cat /etc/wgetrc 2>/dev/null; printf '\n%s' "$for_wget"; } >&4 || exit
	get --config=/dev/fd/3 "$@"
	exit
	;;
# These take any certificate, and do not all say so.
*'BusyBox v1.'[0-9].* | *'BusyBox v1.'[12][0-9].* | *'BusyBox v1.3'[01].*)
	case $url in https:*) echo 'wget: TLS certificate validation not implemented' >&2 && exit 1 ;; esac
	;;
esac

# BusyBox's takes a URL only on its command line.
[ -z "$secret" ] || exit 126
case $proxy in '' | http://*) ;; *) echo 'wget: unsupported proxy' >&2 && exit 1 ;; esac
case $help in *'-T SEC'*) set -- -T 60 ;; *) set -- ;; esac
wget -q -S "$@" -O "$file" "$url"
