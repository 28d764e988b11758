  # The scenario web_server.txtar as the rest of a play. The apt module needs python3-apt, which
  # the hosts lack, so a command stands in for it; when nothing changes, that costs Ansible less.
  tasks:
    - shell: apt-get update -q && apt-get install -qy site-pages
      args: {creates: /var/lib/dpkg/info/site-pages.list}
    - group: {name: www, gid: 2100}
    - user: {name: site, group: www, system: true, shell: /usr/sbin/nologin}
    - file: {path: /etc/site, state: directory, mode: "0750", group: www}
    - copy:
        dest: /etc/site/config.json
        content: '{"address":"site","root":"/usr/share/site"}'
        mode: "0640"
        group: www
      notify: restart
    - pip:
        name: site-server
        virtualenv: /opt/site
        virtualenv_command: python3 -m venv
        extra_args: --no-index --find-links /srv/wheels
      notify: restart
    - copy:
        dest: /etc/systemd/system/site.service
        content: |
          [Unit]
          Description=The site

          [Service]
          ExecStart=/opt/site/bin/python -m site_server /etc/site/config.json
          User=site

          [Install]
          WantedBy=multi-user.target
      notify: restart
    - systemd_service: {name: site, state: started, enabled: true}
    - cron: {name: tidy, cron_file: site, user: site, special_time: daily, job: find /tmp -user site -mtime +7 -delete}
  handlers:
    - name: restart
      systemd_service: {name: site, state: restarted, daemon_reload: true}
