# Turns the script that follows to the systemd of the account that runs it. While that is down, $tf_offline is set, and systemctl works on the files.
unset DBUS_SESSION_BUS_ADDRESS XDG_CONFIG_HOME XDG_DATA_HOME
XDG_RUNTIME_DIR=/run/user/$(id -u)
export XDG_RUNTIME_DIR
tf_admin=${HOME%/}/.config/systemd/user tf_runtime=$XDG_RUNTIME_DIR/systemd/user tf_data=${HOME%/}/.local/share/systemd/user tf_scope=user
[ -S "$XDG_RUNTIME_DIR/systemd/private" ] && command systemctl -q is-active "user@${XDG_RUNTIME_DIR##*/}.service" || export tf_offline=yes SYSTEMD_OFFLINE=1
systemctl() { command systemctl --user "$@"; }
