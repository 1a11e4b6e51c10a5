"""The process of our own Prefect server."""

import os
import threading

from waybill.flows.children import kill_with_offspring


def _end_with_parent() -> None:
    os.read(0, 1)
    kill_with_offspring(os.getpid())


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()  # before the slow imports

    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    api = get_current_settings().server.api
    uvicorn.run(
        create_app(final=True), host=api.host, port=api.port, log_level="warning", timeout_graceful_shutdown=2
    )


if __name__ == "__main__":
    main()
