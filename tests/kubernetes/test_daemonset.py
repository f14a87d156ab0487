"""The commands of the DaemonSet, with its capabilities, and a client confined as a pod is."""

import json
import re
import urllib.request

from support import SOURCE, Puppet, Sandbox, built, free_port, need, needs_root, wait_until

MANIFEST = (SOURCE / "etc/kubernetes/statd.yaml").read_text()


@needs_root
def test_a_pod_is_measured_and_its_segment_removed(sandbox: Sandbox) -> None:
    port = free_port()
    text = MANIFEST.replace("/run/statd", str(sandbox.dir)).replace('":9464', f'"127.0.0.1:{port}')
    text = text.replace("/var/lib/statd", str(sandbox.root / "state"))
    prepare, daemon = map(json.loads, re.findall(r"command: (\[.*?\])", text, re.S))
    (capability,) = re.findall(r'add: \["(\w+)"\]', text)
    confined = [need("setpriv"), "--no-new-privs", f"--bounding-set=-all,+{capability.lower()}"]
    sandbox.root.chmod(0o755)
    sandbox.run(prepare, prefix=confined)
    sandbox.spawn([built("daemon/statd"), *daemon[1:]], prefix=confined)

    def get(path: str) -> str:
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return str(opener.open(f"http://127.0.0.1:{port}{path}").read().decode())
        except OSError:
            return ""

    wait_until(lambda: get("/healthz"), "the probe to pass")
    as_pod = [need("unshare"), "--pid", "--kill-child", "setpriv", "--reuid=4321", "--regid=4321"]
    as_pod += ["--clear-groups", "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    pod = Puppet.start(sandbox, "web", prefix=as_pod, env={"STATD_LABELS": "pod=web-1"})
    pod.add(pod.counter("hits"), 7)
    line = re.compile(r'^hits_total\{app="web",user="4321",.*pod="web-1"\} 7$', re.M)
    wait_until(lambda: line.search(get("/metrics")), "the pod's counter")
    pod.exit()
    wait_until(lambda: not list((sandbox.dir / "clients").iterdir()), "its segment to go")
