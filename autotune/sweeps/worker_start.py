"""The first thing that a sweep's worker process runs. It stands apart so that it runs before the heavy imports."""

import atexit
import gc
import os
import threading
import time


def start_worker(parent: int, gc_threshold: int) -> None:
    """Collects garbage as seldom as the parent does, and ends with it, even if that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    gc.set_threshold(gc_threshold)
    atexit.register(gc.freeze)
    threading.Thread(target=watch, daemon=True).start()
