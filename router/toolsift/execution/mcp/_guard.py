"""A script that runs a server, and ends its process group when the server or its owner is gone.

The SDK ends the group only if the server ignores the end of its input, and cannot do so if the
owner is killed.
"""

import os
import signal
import subprocess
import sys
import time


def main() -> None:
    owner = int(sys.argv[1])
    try:
        server = subprocess.Popen(sys.argv[2:])
        # This script is in the group too, and must outlive the first signal to send the second.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        # Only the server may hold the pipes, or neither side would see the other close them.
        os.close(0)
        os.close(1)
        while server.poll() is None and os.getppid() == owner:
            time.sleep(0.05)
        os.killpg(0, signal.SIGTERM)
        time.sleep(1 if server.poll() is None else 0.05)
    except OSError as error:
        print(f"Cannot run {sys.argv[2]}: {error.strerror}.", file=sys.stderr, flush=True)
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
