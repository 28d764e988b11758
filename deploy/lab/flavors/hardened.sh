# As the common benchmarks want it: a strict umask for logins and for sudo, no sudo without a terminal, and a proxy.
printf '%s\n' 'Defaults requiretty' 'Defaults umask=0027' >/etc/sudoers.d/hardened
chmod 440 /etc/sudoers.d/hardened
sed -i '/pam_umask/d' /etc/pam.d/common-session /etc/pam.d/common-session-noninteractive
echo 'session optional pam_umask.so umask=027' | tee -a /etc/pam.d/common-session >>/etc/pam.d/common-session-noninteractive
printf '%s\n' "http_proxy=\"http://$1:20128\"" "https_proxy=\"http://$1:20128\"" >/etc/environment
