# As on Ubuntu: sudo and the core utilities are the ones written in Rust, and sshd is started by its socket.
mkdir /etc/systemd/system/ssh.socket.d
printf '%s\n' '[Socket]' ListenStream= "ListenStream=$1:20022" >/etc/systemd/system/ssh.socket.d/lab.conf
ln -sf sudo-rs /usr/bin/sudo
cp -sf /usr/lib/cargo/bin/coreutils/* /usr/bin
