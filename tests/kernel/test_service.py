"""The packaged unit, under systemd itself."""

from support.waiting import wait_for

SET_UP = """set -e
useradd --system credproxy
mkdir -p /etc/credproxy /srv/www
head -c 20000000 /dev/zero > /srv/www/large
echo hello > /srv/www/small
cat > /etc/credproxy/policy.yaml << END
allow: [{url: "http://localhost:8000", addresses: [127.0.0.1], rate: 9000/d}]
listen: [{address: 127.0.0.1:9090, anonymous: true}]
audit: /var/log/credproxy/audit.jsonl
control: /run/credproxy/control.sock
state: /var/lib/credproxy
END
sed s,/usr/bin/,/opt/bin/, /checkout/packaging/credproxy.service > /etc/systemd/system/credproxy.service
systemd-run --quiet --unit origin busybox httpd -f -p 127.0.0.1:8000 -h /srv/www
systemctl start credproxy
curl -sS --fail-with-body --retry 30 --retry-delay 1 --retry-all-errors -x 127.0.0.1:9090 \\
    http://localhost:8000/small || { journalctl -u credproxy -u origin; exit 1; }
"""

# The download stalls until its reader goes on, which is after the restarts.
RESTART_UNDER_LOAD = """set -e
cd /tmp
export http_proxy=127.0.0.1:9090
keeper() { /opt/bin/credproxy status --json | grep -o '"pid": *[0-9]*'; }
await() { for try in $(seq 600); do eval "$1" && return; sleep 0.2; done; return 1; }
curl -fsS http://localhost:8000/large | { await 'test -e done'; wc -c; } &
( for round in $(seq 5000); do test -e done && exit; curl -fsSo /dev/null http://localhost:8000/small; done ) &
load=$!
await 'grep -q large /var/log/credproxy/audit.jsonl'
for round in 1 2; do
    old=$(keeper)
    systemctl restart credproxy
    await 'new=$(keeper) && test "$new" != "$old"'
done
touch done
wait $load
wait
"""


def test_a_restart_loses_no_request_and_a_stop_leaves_no_process(machine):
    machine.output_of(SET_UP, 300)
    assert machine.output_of(RESTART_UNDER_LOAD, 600) == "20000000\n"
    assert machine.output_of("systemctl reload credproxy; systemctl show -P NRestarts credproxy").endswith("0\n")
    machine.output_of("systemctl stop credproxy origin")
    wait_for(lambda: machine.run("pgrep -u credproxy").returncode == 1, 60, interval=0.2)
    assert machine.output_of("systemctl show -P Result credproxy") == "success\n"
