# For Host.Gather, about questions written as PACKAGE:QUESTION. Prints each one's lines of the database, each after the name of its file.
# It reads the files itself: debconf, even when it only reads, makes an empty one in the moment that a writer has none in place.
n=0
for thing; do
	printf '\036%s\n' $((n += 1))
	for list in "/var/lib/dpkg/info/${thing%%:*}.list" "/var/lib/dpkg/info/${thing%%:*}":*.list; do
		[ ! -e "$list" ] || echo installed
	done
done
cd /var/cache/debconf 2>/dev/null || exit 0
awk '
# A writer renames the old file away, and then the new one into place.
function scan(file, asked,  paths, i, line, status, parts, count, p) {
	split(file ".dat " file ".dat-new " file ".dat", paths, " ")
	for (i = 1; i <= 3 && (status = (getline line < paths[i])) < 0; i++) close(paths[i])
	for (; status > 0; status = (getline line < paths[i])) {
		if (line ~ /^Name: /) count = (substr(line, 7) in asked) ? split(asked[substr(line, 7)], parts, " ") : 0
		if (count == 0 || line !~ /^(Name|Template|Value|Owners|Flags|Type|Default):/) continue
		for (p = 1; p <= count; p++) {
			printf "\036%s\n%s %s\n", parts[p], file, line
			if (line ~ /^Template: /) template[parts[p]] = substr(line, 11)
		}
	}
}
BEGIN {
	for (n = 1; n < ARGC; n++) {
		template[n] = substr(ARGV[n], index(ARGV[n], ":") + 1)
		questions[template[n]] = questions[template[n]] " " n
	}
	scan("config", questions)
	scan("passwords", questions)
	for (n in template) templates[template[n]] = templates[template[n]] " " n
	scan("templates", templates)
}' "$@"
