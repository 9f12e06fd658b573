"""A whole session, and the model as judge, against a real Ollama server on this machine.

    python -m benchmarks.ollama_session [--model HuggingFaceTB/SmolLM3-3B]

The first run takes Ollama from conda-forge (it needs `micromamba`) and the model from Hugging Face,
into the folder `ollama` of svbrd's cache. These models are too small to find good rules: the run
checks the plumbing. It fails if a command does, or if the server never gave a reply.
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from huggingface_hub import snapshot_download

from benchmarks.smollm3_gguf import convert
from svbrd.api.demo import DEMO_DATA
from svbrd.api.sessions import replay, sessions
from svbrd.files import cache_folder

CACHE = cache_folder("ollama")
OLLAMA = CACHE / "program" / "bin" / "ollama"
CHATML = '''TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
'''


def install() -> None:
    if OLLAMA.exists():
        return
    if not shutil.which("micromamba"):
        sys.exit("This needs micromamba, to install Ollama from conda-forge.")
    where = ["-p", OLLAMA.parents[1], "-c", "conda-forge"]
    subprocess.run(["micromamba", "create", "-qy", *where, "ollama=0.24.0=cpu*"], check=True)


@contextmanager
def serving() -> Iterator[dict[str, str]]:
    """Ollama on a free loopback port. Yields the environment that its commands need."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    own = {"OLLAMA_HOST": "{}:{}".format(*address), "OLLAMA_NO_CLOUD": "1", "HOME": str(CACHE)}
    environment = {**os.environ, **own, "OLLAMA_MODELS": str(CACHE / "models")}
    with (CACHE / "server.log").open("w") as log:
        server = subprocess.Popen([OLLAMA, "serve"], env=environment, stdout=log, stderr=log)
    try:
        while subprocess.run([OLLAMA, "list"], env=environment, capture_output=True).returncode:
            if server.poll() is not None:
                sys.exit(f"Ollama stopped. See {CACHE / 'server.log'}.")
            time.sleep(0.5)
        yield environment
    finally:
        server.terminate()
        server.wait()


def create(model: str, context: int, threads: int, environment: dict[str, str]) -> str:
    """The model's name on the server."""
    folder = CACHE / model.rpartition("/")[2]
    base = folder.name.lower()
    recipe = CACHE / "Modelfile"

    def build(name: str, text: str, *options: str) -> None:
        recipe.write_text(text)
        subprocess.run(
            [OLLAMA, "create", name, "-f", recipe, *options], env=environment, check=True
        )

    if subprocess.run([OLLAMA, "show", base], env=environment, capture_output=True).returncode:
        snapshot_download(model, local_dir=folder, allow_patterns=["*.json", "*.safetensors"])
        if base.startswith("smollm3"):
            convert(folder, weights := folder / "weights.gguf")
            recipe_text = CHATML.replace('\n"""', '\n<think>\n\n</think>\n"""')  # no reasoning
            build(base, f"FROM {weights}\n{recipe_text}", "-q", "q4_K_M")
            weights.unlink()
        else:
            build(base, f"FROM {folder}\n{CHATML}", "-q", "q8_0")
    parameters = {"num_ctx": context, "num_thread": threads, "seed": 0}
    build(
        "local", f"FROM {base}\n" + "".join(f"PARAMETER {k} {v}\n" for k, v in parameters.items())
    )
    return "local"


def svbrd(*args: object) -> int:
    print("\n$ svbrd", *args, flush=True)
    began = time.monotonic()
    ran = subprocess.run([sys.executable, "-m", "svbrd", *map(str, args)])
    print(f"Exit status {ran.returncode} after {time.monotonic() - began:.0f} s", flush=True)
    return ran.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--context", type=int, default=8192, help="the server's, in tokens")
    parser.add_argument("--threads", type=int, default=0, help="0 leaves it to Ollama")
    parser.add_argument("--proposer", default="both", choices=["llm", "both"])
    parser.add_argument("--max-calls", type=int, default=4)
    parser.add_argument("--vehicles", type=int, default=6, help="for the model to judge")
    options = parser.parse_args()
    os.environ.pop("OPENAI_API_KEY", None)
    os.environ.setdefault("SVBRD_CONTEXT_TOKENS", str(options.context))
    os.environ.setdefault("SVBRD_MAX_OUTPUT_TOKENS", str(options.context // 3))  # or it may run on
    os.environ.setdefault("SVBRD_TIMEOUT", "3600")
    CACHE.mkdir(parents=True, exist_ok=True)
    install()
    with serving() as environment, TemporaryDirectory() as scratch:
        name = create(options.model, options.context, options.threads, environment)
        db, few, verdicts = (Path(scratch, n) for n in ("rules.db", "few.parquet", "verdicts.csv"))
        url = f"http://{environment['OLLAMA_HOST']}/v1"
        shared = ("--db", db, "--model", name, "--base-url", url)
        limits = ("--proposer", options.proposer, "--max-calls", options.max_calls)
        status = svbrd("discover", DEMO_DATA, *shared, *limits)
        svbrd("sessions", 1, "--db", db, "--brief")
        if status:
            sys.exit(status)

        rows = pd.read_parquet(DEMO_DATA)
        passes = rows[["recording", "vehicle", "label"]].drop_duplicates()
        passes = passes.groupby("label").head(options.vehicles // 2)
        rows.merge(passes).to_parquet(few)
        judge = ("--judge", "llm", "--concurrency", 1)
        if status := svbrd("classify", few, "--out", verdicts, *shared, *judge):
            sys.exit(status)
        said = pd.read_csv(verdicts, dtype=str).merge(passes.astype(str))
        print(said[["label", "p_av", "verdict"]].to_string(index=False))
        svbrd("sessions", 2, "--db", db, "--brief")
        svbrd("sessions", "--db", db)
        for session in sessions(db=db):
            if not any(c.reply for step in replay(session.id, db=db).steps for c in step.calls):
                sys.exit(f"The server gave no reply in session {session.id}.")


if __name__ == "__main__":
    main()
