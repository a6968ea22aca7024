"""Dawn, Chromium's WebGPU, as a judge of exported WGSL. It needs node and npm's `webgpu`."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).with_suffix(".cjs")
ACCEPTED = "accepted"
PAST_A_LIMIT = "valid, but past the limits of its adapters"


def is_installed():
    command = ["node", "--eval", "require.resolve('webgpu')"]
    return bool(shutil.which("node")) and not (
        subprocess.run(command, cwd=SCRIPT.parent, capture_output=True).returncode
    )


class Dawn:
    """One node process, which sees each distinct kernel once."""

    def __init__(self):
        self.process = None
        self.verdicts = {}

    def judge(self, code, bindings):
        """The kernel's hash and its verdict. Fails unless it is valid with that layout."""
        __tracebackhide__ = True
        layout = [{key: each.get(key) for key in ("binding", "type", "size")} for each in bindings]
        request = json.dumps({"code": code, "bindings": layout})
        digest = hashlib.sha256(request.encode()).hexdigest()[:16]
        if digest not in self.verdicts:
            answer = self._ask(request)
            if answer["error"] and not answer["is_past_a_limit"]:
                raise AssertionError(f"Dawn refuses this kernel: {answer['error'][:4000]}")
            self.verdicts[digest] = PAST_A_LIMIT if answer["error"] else ACCEPTED
        return digest, self.verdicts[digest]

    def _ask(self, request):
        if self.process is None:
            self.process = subprocess.Popen(
                ["node", SCRIPT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
            )
        try:
            print(request, file=self.process.stdin, flush=True)
            line = self.process.stdout.readline()
            assert line, "Dawn ended without an answer"
            return json.loads(line)
        except BaseException:
            self.close()  # so that the next kernel does not get this one's answer
            raise

    def close(self):
        if self.process is not None:
            process, self.process = self.process, None
            process.kill()
            process.communicate()
