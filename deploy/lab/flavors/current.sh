# As on Ubuntu: sudo and the core utilities are the ones written in Rust, and sshd is started by its socket.
# That listens where sshd_config says, as of the last daemon-reload.
cat >/usr/lib/systemd/system-generators/sshd-socket-generator <<'GENERATOR'
#!/bin/sh
mkdir "$1/ssh.socket.d"
{ printf '%s\n' '[Socket]' ListenStream= && /usr/sbin/sshd -G | sed -n 's/^listenaddress /ListenStream=/p'; } >"$1/ssh.socket.d/addresses.conf"
GENERATOR
chmod +x /usr/lib/systemd/system-generators/sshd-socket-generator
# Without the generator's file, the package's own socket would listen on every address of this machine.
sed -i /^ListenStream=/d /usr/lib/systemd/system/ssh.socket
ln -sf sudo-rs /usr/bin/sudo
cp -sf /usr/lib/cargo/bin/coreutils/* /usr/bin
