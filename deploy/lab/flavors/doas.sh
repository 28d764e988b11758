# As on Alpine and OpenBSD: doas is the only way to root.
rm /usr/bin/sudo /usr/bin/sudo-rs
printf '%s\n' 'permit nopass deploy' 'permit careful' >/etc/doas.conf
