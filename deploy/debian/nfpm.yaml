# The Debian package, in the format of nfpm. make dist sets the variables: STAGE is a folder with the completion scripts.
name: tfsystem
version: ${VERSION}
version_schema: none
arch: ${ARCH}
maintainer: terraform-provider-system project <tfsystem@terraform.local>
section: admin
priority: optional
depends:
  - systemd | systemd-standalone-sysusers | systemd-sysusers
description: |-
  worker and broker of the system provider for Terraform and OpenTofu
  A worker takes jobs from a shared queue and carries them out on hosts over SSH.
  The services tfsystem-worker, tfsystem-broker and tfsystem-drift stay disabled
  until you give them keys; see /usr/share/doc/tfsystem/cluster.md.

# Every mode is given, so that the umask of the checkout does not matter.
contents:
  - { src: "${PROGRAM}", dst: /usr/bin/tfsystem, expand: true, file_info: { mode: 0755 } }
  - { src: deploy/systemd/*.service, dst: /lib/systemd/system/, file_info: { mode: 0644 } }
  - { src: deploy/systemd/tfsystem.conf, dst: /usr/lib/sysusers.d/, file_info: { mode: 0644 } }
  - { src: deploy/systemd/*.env, dst: /etc/tfsystem/, type: config, file_info: { mode: 0644 } }
  - { dst: /etc/tfsystem/keys, type: dir, file_info: { mode: 0755 } }
  - { src: docs/guides/cluster.md, dst: /usr/share/doc/tfsystem/, file_info: { mode: 0644 } }
  - { src: docs/guides/monitoring.md, dst: /usr/share/doc/tfsystem/, file_info: { mode: 0644 } }
  - { src: deploy/prometheus/alerts.yml, dst: /usr/share/tfsystem/, file_info: { mode: 0644 } }
  - { src: "${STAGE}/bash", dst: /usr/share/bash-completion/completions/tfsystem, expand: true, file_info: { mode: 0644 } }
  - { src: "${STAGE}/zsh", dst: /usr/share/zsh/vendor-completions/_tfsystem, expand: true, file_info: { mode: 0644 } }
  - { src: "${STAGE}/fish", dst: /usr/share/fish/vendor_completions.d/tfsystem.fish, expand: true, file_info: { mode: 0644 } }

scripts:
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
  postremove: deploy/debian/postrm

deb:
  compression: gzip:6
