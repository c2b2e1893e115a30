"""The terminal app. It builds recipes, starts the engine's jobs and draws their snapshots."""

import gc
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toktui.engine.workflows.train import TrainJob

__all__ = ["launch"]


def launch(training: "TrainJob | None" = None) -> None:
    """Run the app until the user quits, by when every job has ended.

    Given a job that has not been started, the app opens on Train and starts it.
    """
    from toktui.tui.app import ToktuiApp

    # A full collection stops every thread for a tenth of a second, and would find little.
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    # Answering a key takes the GIL back from a job many times, and each waits this long.
    sys.setswitchinterval(0.001)
    app = ToktuiApp(training)
    try:
        app.run()
    finally:
        app.session.jobs.stop_all()
    if app.return_code:
        raise SystemExit(app.return_code)
