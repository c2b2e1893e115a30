"""Fetching datasets from the Hugging Face hub: in parallel, resumably, and verified."""

from toktui.engine.hub.download.dataset import DownloadRequest, download
from toktui.engine.hub.download.on_demand import ensure
from toktui.engine.hub.download.results import Download, DownloadDetail, FileProgress

__all__ = ["Download", "DownloadDetail", "DownloadRequest", "FileProgress", "download", "ensure"]
