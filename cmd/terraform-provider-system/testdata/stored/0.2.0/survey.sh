# Prints all that the module manages.
cd /
find srv etc/cron.d etc/sysctl.d etc/apt/sources.list.d -printf '%p %y %m %u %g %l\n' | grep -v ^srv/venv/ | sort
find srv etc/cron.d -type f ! -path 'srv/venv/*' | sort | xargs cat
getent passwd app
getent group team
cat home/plain/.ssh/authorized_keys
dpkg-query -W tool 2>/dev/null
ls srv/venv/lib/*/site-packages 2>/dev/null | grep ^lib-
systemctl is-active app
uname -n
cat proc/sys/kernel/msgmax
getfacl -cp /mnt
ls opt
readlink etc/localtime etc/alternatives/pager
debconf-show later
