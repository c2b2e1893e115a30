"""The terminal app. It builds recipes, starts the engine's jobs and draws their progress."""

import gc
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toktui.engine.base.jobs import Job
    from toktui.engine.workflows.train import Trained, TrainRequest

__all__ = ["launch"]


def launch(request: "TrainRequest | None" = None) -> "Job[Trained] | None":
    """Run the app until the user quits, and then stop any job that is still running.

    Given a request, the app opens on Train and starts that training, whose job is returned.
    """
    from toktui.tui.app import ToktuiApp

    # Collect garbage rarely: a full collection stops every thread for a tenth of a second.
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    # Handling a key press takes the GIL from a job many times, and waits this long each time.
    sys.setswitchinterval(0.001)
    app = ToktuiApp(request)
    try:
        app.run()
    finally:
        app.session.jobs.stop_all()
    if app.return_code:
        raise SystemExit(app.return_code)
    return app.training
