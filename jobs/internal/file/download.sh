# Fetches the URL on its input into $file, and prints the headers of each response.
# $redirects are the schemes that curl may be led to. $secret is set if the URL holds credentials.
PATH=$PATH:/usr/local/bin LC_ALL=C
export LC_ALL

# For a server that does not say how much it sends: just over 16 GiB, in blocks of 512 bytes.
ulimit -c 0
ulimit -f 33554433 2>/dev/null
: >>"$file" || exit
IFS= read -r url

if command -v curl >/dev/null; then
	# -q: no .curlrc can turn off the check of certificates.
	printf 'url = "%s"\n' "$url" | curl -q --config - --globoff --silent --show-error --fail --location --max-redirs 20 \
		--proto-redir "=$redirects" --connect-timeout 60 --speed-limit 1 --speed-time 60 --dump-header - --output "$file"
	exit
fi
command -v wget >/dev/null || exit 127

help=$(wget --help 2>&1)
case $help in
*--input-file*)
	printf '%s\n' "$url" | wget --input-file=- --no-verbose --server-response --check-certificate --auth-no-challenge \
		--tries=1 --timeout=60 --output-document="$file"
	exit
	;;
# These take any certificate, and do not all say so.
*'BusyBox v1.'[0-9].* | *'BusyBox v1.'[12][0-9].* | *'BusyBox v1.3'[01].*)
	case $url in https:*) echo 'wget: TLS certificate validation not implemented' >&2 && exit 1 ;; esac
	;;
esac

# BusyBox's takes a URL only on its command line.
[ -z "$secret" ] || exit 126
case $help in *'-T SEC'*) set -- -T 60 ;; *) set -- ;; esac
wget -q -S "$@" -O "$file" "$url"
