# Makes $1 a host's disk, from the bootstrapped tree $2. $3 is the password of the account "careful".
cp -a "$2" "$1"

chroot "$1" /bin/sh -es "$3" <<'SCRIPT'
export PATH=/usr/sbin:/usr/bin LC_ALL=C

# With no package source and no name server, nothing on a host has a way off the machine.
: >/etc/apt/sources.list
: >/etc/resolv.conf
sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf
rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* /etc/update-motd.d/*
: >/etc/machine-id

for user in deploy careful plain; do
	useradd --create-home --shell /bin/bash --password '*' $user
done
echo "careful:$1" | chpasswd --crypt-method SHA512
for user in root deploy careful plain; do
	home=$(getent passwd $user | cut -d: -f6)
	install -d -m 700 -o $user -g $user "$home/.ssh"
	install -m 600 -o $user -g $user /dev/null "$home/.ssh/authorized_keys"
done
printf '%s\n' 'deploy ALL=(ALL:ALL) NOPASSWD: ALL' 'careful ALL=(ALL:ALL) ALL' >/etc/sudoers.d/lab
chmod 440 /etc/sudoers.d/lab

# Debian's rpm keeps a database in each home. dnf 5 and zypper want the system's.
if command -v dnf5 || command -v zypper; then mkdir -p /etc/rpm && echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros; fi

# Host.Command switches user with this copy, which is off the PATH so that BusyBox hosts stay pure.
install -D /usr/bin/setpriv /usr/lib/lab/setpriv

echo 'SSHD_OPTS="-E /var/log/sshd.log"' >/etc/default/ssh
rm -f /etc/systemd/system/multi-user.target.wants/ssh.service /etc/systemd/system/timers.target.wants/*
ln -s /dev/null /etc/systemd/system/console-getty.service
SCRIPT
