cd /srv
echo edited | tee motd blob site/index.html
rm current fetched /etc/cron.d/app
sed -i s/2/3/ settings
sed -i /robot/d /home/plain/.ssh/authorized_keys
systemctl stop app
dpkg --purge tool
echo 8192 >/proc/sys/kernel/msgmax
rm rendered app.ini copy
setfacl -b /mnt
