# Reads changes, one to a line, with each word in hex. debconf-set-selections could not take an answer back,
# would change the type of a package's own template, and takes a backslash at the end for a continued line.
use strict;
use Debconf::Db;
use Debconf::Question;
use Debconf::Template;

Debconf::Db->load;
while (my $line = <STDIN>) {
	chomp $line;
	my %change = map { pack "H*", $_ } split / /, $line, -1;
	my ($owner, $name, $type) = @change{qw(package question type)};
	if ($type && !Debconf::Question->get($name)) {
		my $is_new = !Debconf::Template->get($name);
		my $template = Debconf::Template->new($name, $owner, $type) or die "debconf did not take the question\n";
		$template->description("Answered before its package was installed") if $is_new;
	}
	my $question = Debconf::Question->get($name) or next;
	$question->addowner($owner, $type) if $change{own};
	$question->value($change{value}) if exists $change{value};
	$Debconf::Db::config->removefield($name, "value") if $change{reset};
	$question->flag("seen", $change{seen}) if $change{seen};
	$question->removeowner($owner) if $change{disown};
}
Debconf::Db->save;
