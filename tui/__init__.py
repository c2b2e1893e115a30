"""The terminal app. It builds recipes, starts the engine's jobs and draws their snapshots."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toktui.engine.training.job import TrainJob

__all__ = ["launch"]


def launch(training: "TrainJob | None" = None) -> None:
    """Run the app until the user quits, by when every job has ended.

    Given a job that has not been started, the app opens on Train and starts it.
    """
    from toktui.tui.app import ToktuiApp

    app = ToktuiApp(training)
    try:
        app.run()
    finally:
        app.session.jobs.stop_all()
    if app.return_code:
        raise SystemExit(app.return_code)
