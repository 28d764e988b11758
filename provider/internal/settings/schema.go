package settings

import (
	"errors"
	"maps"
	"strings"
	"unicode"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/schemas"
)

type attributes = map[string]schema.Attribute

// Schema is that of the provider block. The names under ssh are the JSON names of schemas.SSH.
func Schema() schema.Schema {
	return schema.Schema{
		MarkdownDescription: "Configures hosts over SSH. Every operation is a job in NATS JetStream, and its outcome is kept.",
		Attributes: attributes{
			"host": text("Target of the resources that name none: `[user@]name[:port]`, or `local` for the machine that runs Terraform.",
				check.String(check.Host)...),
			"ssh":           sshAttribute("How to log in. What is unset comes from the SSH client configuration."),
			"sudo":          flag("Run every operation as root, through sudo or doas."),
			"sudo_password": secret("The password that sudo or doas asks for."),
			"sudo_method":   sudoMethod("`sudo` or `doas`. By default, the one that the host has, and `sudo` if it has both."),
			"inventory": schema.MapNestedAttribute{
				Optional:            true,
				MarkdownDescription: "Settings of single hosts, by name.",
				NestedObject:        schema.NestedAttributeObject{Attributes: inventoryAttributes()},
			},
			"ansible_inventory": text("An [Ansible inventory](guides/templates.md#the-inventory): a file or a folder, INI or YAML, with its `group_vars` and `host_vars`. "+
				"Its hosts, groups and variables join `inventory` and `groups`, which win.", stringvalidator.LengthAtLeast(1)),
			"groups": schema.MapAttribute{
				Optional:            true,
				ElementType:         types.ListType{ElemType: types.StringType},
				MarkdownDescription: "Lists of hosts, by name. `\"@name\"` stands for a group in `hosts` and in other groups.",
			},
			"limit": schema.ListAttribute{
				Optional: true, ElementType: types.StringType, Validators: []validator.List{listvalidator.NoNullValues()},
				MarkdownDescription: "Hosts, `@groups` and patterns. [Only these are read or changed](guides/second-day.md#try-a-change-on-one-host), " +
					"and the others catch up later. `TFSYSTEM_LIMIT` does the same; with both, a host must be in each.",
			},
			"on_unreachable": text("`error` (the default), or `warn`: refresh keeps the state of a host that does not answer, "+
				"and a resource with `hosts` skips it until it does.", stringvalidator.OneOf("error", "warn")),
			"on_drop": text("For a host that leaves `hosts`: `undo` (the default), or `forget`, which leaves its things as they are.",
				stringvalidator.OneOf("undo", "forget")),
			"project": text("Names this configuration in the history and in the [record on each host](guides/lifecycle.md#the-record-on-each-host). "+
				"Default: the git remote, the module's folder in the repository (outside git, the folder), where the backend keeps the state, and the workspace. Each state needs its own.",
				check.String(checkProject)...),
			"forget_dropped": flag("Forget a host that left `hosts` and does not answer. By default its undo stays pending, with a warning."),
			"queue":          queueAttribute(),
			"data_dir": text("Folder of the embedded history and its key. Default: `.tfsystem` in the root module.",
				stringvalidator.LengthAtLeast(1)),
		},
	}
}

func queueAttribute() schema.Attribute {
	return schema.SingleNestedAttribute{
		Optional: true,
		MarkdownDescription: "A [shared queue](guides/cluster.md), whose workers reach the hosts. " +
			"Without this and `TFSYSTEM_NATS_URL`, a broker and a worker run inside the provider.",
		Attributes: attributes{
			"url":              text("The NATS servers, such as `tls://nats1:4222,tls://nats2:4222`. Default: `TFSYSTEM_NATS_URL`."),
			"keys":             text("A key folder with the provider role, such as `keys/provider` or `keys/people/ann`. Default: `TFSYSTEM_KEYS`."),
			"credentials_file": text("A NATS `.creds` file, in place of the login in `keys`."),
			"ca_file":          text("The certificates that vouch for the servers, in place of the authority in `keys`."),
			"pool":             text("The pool of the hosts that name none. Default: `default`.", check.String(schemas.CheckPool)...),
		},
	}
}

func sudoMethod(description string) schema.Attribute {
	return text(description, stringvalidator.OneOf(string(schemas.Sudo), string(schemas.Doas)))
}

func inventoryAttributes() attributes {
	return attributes{
		"address":       text("What to dial in place of the name: `[user@]name[:port]`.", check.String(check.Host)...),
		"ssh":           sshAttribute("Overrides the provider's `ssh`, attribute by attribute."),
		"sudo":          flag("Overrides the provider's `sudo`."),
		"sudo_password": secret("Overrides the provider's `sudo_password`."),
		"sudo_method":   sudoMethod("Overrides the provider's `sudo_method`."),
		"pool": text("The pool of workers that can reach the host, in place of `queue.pool`. The embedded worker serves every pool.",
			check.String(schemas.CheckPool)...),
		"instance_id": text("Identifies the machine behind the name. When it changes, the same apply accepts the new host key " +
			"and configures the machine afresh, commands included."),
		"vars": text("An object of variables for [templates](guides/templates.md), of any types. Its strings are data, and are not rendered."),
		"gone": flag("The machine no longer exists: refresh drops its resources, and destroy succeeds without dialling."),
	}
}

func sshAttribute(description string) schema.Attribute {
	ssh := attributes{
		"config_file":      text("The SSH client configuration. Default: `~/.ssh/config`, then the system's. Not with `queue`."),
		"known_hosts_file": text("Where host keys are looked up and added. Default: as for `ssh`. Not with `queue`."),
		"host_key":         text("The only host key to accept: a public key line, or its `SHA256:` fingerprint."),
		"host_key_policy": text("For a host key that nothing vouches for: `accept-new` (the default), `strict` or `off`.",
			stringvalidator.OneOf(string(schemas.AcceptNew), string(schemas.Strict), string(schemas.Off))),
		"jump": schema.ListAttribute{
			Optional: true, ElementType: types.StringType, Validators: check.Each(check.Host),
			MarkdownDescription: "Hosts to go through, nearest first.",
		},
		"connect_timeout": text("How long to try to connect, such as `30s`. By default a refresh waits 10 seconds, "+
			"and a change 2 minutes, for a host that is still booting.", check.String(check.Duration)...),
		"max_sessions": schema.Int64Attribute{
			Optional: true, Validators: []validator.Int64{int64validator.Between(1, 1<<16)},
			MarkdownDescription: "Cap on the sessions of one connection. By default the host's limit is learnt.",
		},
		"fallbacks": schema.ListNestedAttribute{
			Optional:     true,
			NestedObject: schema.NestedAttributeObject{Attributes: loginAttributes()},
			MarkdownDescription: "Other logins, each tried once in order, for hosts whose login changes during hardening. " +
				"What one leaves unset comes from the main login.",
		},
	}
	maps.Copy(ssh, loginAttributes())
	return schema.SingleNestedAttribute{Optional: true, Attributes: ssh, MarkdownDescription: description}
}

func loginAttributes() attributes {
	return attributes{
		"user": text("The account to log in as."),
		"port": schema.Int64Attribute{
			Optional: true, Validators: []validator.Int64{int64validator.Between(1, 65535)},
			MarkdownDescription: "The port of the SSH server.",
		},
		"private_key": secret("The text of a private key."),
		"private_key_file": text("The path of a private key, on the machine that runs Terraform.",
			stringvalidator.ConflictsWith(path.MatchRelative().AtParent().AtName("private_key"))),
		"passphrase":  secret("Decrypts the private key."),
		"certificate": text("The key's OpenSSH certificate, as text or as a path."),
		"password":    secret("The login password."),
		"agent":       flag("Whether to offer the keys of the SSH agent."),
	}
}

func text(description string, validators ...validator.String) schema.Attribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: validators}
}

func secret(description string) schema.Attribute {
	return schema.StringAttribute{Optional: true, Sensitive: true, MarkdownDescription: description}
}

func flag(description string) schema.Attribute {
	return schema.BoolAttribute{Optional: true, MarkdownDescription: description}
}

func checkProject(name string) error {
	if strings.TrimSpace(name) == "" || len(name) > 255 || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("must be one line of 1 to 255 bytes")
	}
	return nil
}
