"""The other tools, each with its fastest input and settings, in an environment of its own."""

import shutil
import subprocess
import sys
import venv
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

DRIVERS = Path(__file__).with_name("drivers")

Form = Literal["text", "parquet", "jsonl"]


@dataclass(frozen=True)
class Peer:
    package: str
    version: str
    form: Form
    pattern: str
    """toktui's name for the split that it is fastest with, or limited to."""
    exact: bool = True
    """Whether it follows toktui's rules, so that any difference is a fault."""
    helpers: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.package} {self.version}"

    def python(self, work: Path) -> Path:
        """The Python of the peer's own environment, which is installed on first use."""
        folder = work / "peers" / "-".join([self.package, self.version, *self.helpers])
        python, ready = folder / "bin" / "python", folder / "ready"
        if not ready.exists():
            print(f"Installing {self.label}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            venv.create(folder, symlinks=True, with_pip=True)
            packages = [f"{self.package}=={self.version}", *self.helpers]
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
            ready.touch()
        return python


TRAINERS = (
    Peer("rustbpe", "0.1.0", "parquet", "nanochat", helpers=("pyarrow",)),
    Peer("gigabpe", "0.1.0", "text", "gpt2", exact=False),
    Peer("gigatoken", "0.10.0", "text", "gpt2"),
    Peer("ffbpe", "0.1.10", "parquet", "gpt4", helpers=("pyarrow",)),
    Peer("tokenizers", "0.23.3", "parquet", "nanochat", exact=False, helpers=("pyarrow",)),
    Peer("sentencepiece", "0.2.3", "text", "gpt2", exact=False),
)
SMOLTOKEN = Peer("smoltoken", "0.1.4", "text", "rustbpe", exact=False)
GIGATOKEN = Peer("gigatoken", "0.10.0", "text", "rustbpe")
TOKENIZERS = Peer("tokenizers", "1.0.1", "text", "rustbpe", helpers=("numpy",))
IN_PYTHON = (GIGATOKEN, TOKENIZERS, Peer("snaptokens", "0.2.6", "text", "rustbpe"))
ENCODERS = (
    GIGATOKEN,
    TOKENIZERS,
    Peer("tiktoken", "0.14.0", "text", "rustbpe", helpers=("numpy",)),
)
TRANSFORMERS = Peer(
    "transformers", "5.27.1", "jsonl", "rustbpe", helpers=("jinja2", "tokenizers==0.23.3")
)
"""With tokenizers 1.x it could not train."""
PACKAGES = tuple(
    dict.fromkeys(
        peer.package for peer in (*TRAINERS, SMOLTOKEN, *ENCODERS, *IN_PYTHON, TRANSFORMERS)
    )
)
