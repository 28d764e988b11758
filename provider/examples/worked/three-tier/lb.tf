resource "system_pkg" "haproxy" {
  host = "lb"
  name = "haproxy"
}

resource "system_file" "haproxy" {
  host     = "lb"
  path     = "/etc/haproxy/haproxy.cfg"
  validate = "haproxy -c -f %s"
  content  = <<-CFG
    global
      stats socket /run/haproxy/admin.sock level admin
    listen shop
      mode http
      bind ${var.addresses.lb}:8080
      timeout connect 2s
      timeout client 30s
      timeout server 30s
      retries 4
      option redispatch 1
    %{for host in var.app_hosts~}
      server ${host} ${var.addresses[host]}:8080 check inter 1s rise 1
    %{endfor~}
  CFG

  depends_on = [system_pkg.haproxy]
}

resource "system_service" "haproxy" {
  host      = "lb"
  name      = "haproxy"
  state     = "running"
  reload_on = [system_file.haproxy.revision]
}

# "set-server HOST maint" drains a host, and "set-server HOST ready" returns it.
resource "system_file" "set_server" {
  host    = "lb"
  path    = "/usr/local/sbin/set-server"
  mode    = "0755"
  content = <<-PY
    #!/usr/bin/python3
    import socket, sys, time
    admin = socket.socket(socket.AF_UNIX)
    admin.connect("/run/haproxy/admin.sock")
    admin.sendall(f"set server shop/{sys.argv[1]} state {sys.argv[2]}\n".encode())
    complaint = admin.recv(4096).decode().strip()
    time.sleep(1)  # Requests under way end.
    sys.exit(complaint or None)
  PY

  depends_on = [system_service.haproxy]
}
