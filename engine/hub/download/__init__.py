"""Fetching datasets from the Hugging Face hub: in parallel, resumably, and verified."""

from toktui.engine.hub.download.job import DownloadJob
from toktui.engine.hub.download.on_demand import ensure
from toktui.engine.hub.download.results import Download, DownloadProgress, FileProgress
from toktui.engine.hub.download.transfers import DEFAULT_WORKERS

__all__ = [
    "DEFAULT_WORKERS",
    "Download",
    "DownloadJob",
    "DownloadProgress",
    "FileProgress",
    "ensure",
]
