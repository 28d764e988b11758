# Exports the proxy settings of /etc/environment that are not set, read as pam_env does.
[ ! -r /etc/environment ] || while read -r tf_line || [ "$tf_line" ]; do
	tf_line=${tf_line#export }
	tf_name=${tf_line%%=*} tf_value=${tf_line#*=}
	case $tf_name in
	"$tf_line") continue ;;
	http_proxy | https_proxy | ftp_proxy | all_proxy | no_proxy | HTTP_PROXY | HTTPS_PROXY | FTP_PROXY | ALL_PROXY | NO_PROXY) ;;
	*) continue ;;
	esac
	case " $tf_read " in *" $tf_name "*) ;; *) eval "[ -z \"\${$tf_name+set}\" ]" || continue ;; esac
	tf_read="$tf_read $tf_name"
	tf_value=${tf_value%%[#[:cntrl:]]*}
	tf_value=${tf_value%"${tf_value##*[! ]}"}
	tf_value=${tf_value#[\"\']}
	export "$tf_name=${tf_value%[\"\']}"
done </etc/environment
