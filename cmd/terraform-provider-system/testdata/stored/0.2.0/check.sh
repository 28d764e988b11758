# Runs in the module's folder, with the stored state, history and records.

# A backup's name starts with its time, and one that is over 30 days old does not count.
tfsystem exec web -- sh -c 'cd /var/lib/tfsystem/backups && for copy in *; do mv "$copy" "$(date +%s%N)-${copy#*-}"; done'
tfsystem restore web /var/overwritten
tfsystem exec web -- cat /var/overwritten | grep theirs

tfsystem jobs --host db | grep 'A text for each host'
tfsystem jobs --host web | grep 'drain (system_rollout.release)'
