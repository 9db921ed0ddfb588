"""Time each interface beside jieba, in one run, on Linux: python scripts/benchmark.py TEXT_FILE"""

import argparse
import csv
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import jieba
import jieba.analyse
import jieba.posseg

import hf_lac.jieba
from hf_lac import LAC
from hf_lac.core.files import read_lines
from hf_lac.core.model_directory import BUNDLED_MODEL_DIRECTORY
from hf_lac.engine.instruction_sets import CPU

CORES = sorted(os.sched_getaffinity(0))
AVX2_ENVIRONMENT = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
INPUT_LENGTHS = {"query": 10, "sentence": 40, "document": 4000}
FILE_LENGTH = 1_000_000

Job = Callable[[], object]
Clock = Callable[[], float]


def print_row(name: str, measurement: str, comparison: str = "") -> None:
    print(f"| {name} | {measurement} | {comparison} |", flush=True)


def print_rate(rates: Mapping[str, float], name: str, *baselines: str, suffix: str = "") -> None:
    ratios = [f"{rates[name] / rates[baseline]:.2f}× `{baseline}`" for baseline in baselines]
    print_row(f"`{name}`{suffix}", f"{rates[name] / 1000:.0f}k", ", ".join(ratios))


def measure_seconds(job: Job, clock: Clock = time.perf_counter) -> float:
    start = clock()
    job()
    return clock() - start


def measure_rates(
    character_count: int, jobs: Mapping[str, Job], repeat_count: int = 5, clock: Clock = time.process_time
) -> dict[str, float]:
    """Return each job's best rate. Interleave `jobs` so that load variation affects each equally."""
    rounds = [{name: measure_seconds(job, clock) for name, job in jobs.items()} for _ in range(repeat_count)]
    return {name: character_count / min(seconds[name] for seconds in rounds) for name in jobs}


def bind_texts(function: Callable[[str], object], texts: list[str]) -> Job:
    return lambda: [function(text) for text in texts]


def split_text(text: str, kind: str) -> list[str]:
    length = INPUT_LENGTHS[kind]
    return [text[start : start + length] for start in range(0, len(text), length)]


def run_python(program: str, *arguments: object, **environment: str) -> str:
    command = [sys.executable, "-P", "-W", "ignore", "-c", program, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def benchmark_run(text: str, _: Path) -> None:
    lac, sentences = LAC(), split_text(text, "sentence")
    jobs = {"lac.run(list)": lambda: lac.run(sentences), "lac.analyze(sentence)": bind_texts(lac.analyze, sentences)}
    for kind in INPUT_LENGTHS:
        jobs[f"lac.run({kind})"] = bind_texts(lac.run, split_text(text, kind))
        jobs[f"jieba.lcut({kind})"] = bind_texts(jieba.lcut, split_text(text, kind))
    jobs["jieba.posseg.lcut(sentence)"] = bind_texts(jieba.posseg.lcut, sentences)
    rates = measure_rates(len(text), jobs)
    print_instruction_set_rate = partial(print_rate, rates, suffix=f", {CPU.name}")
    for kind in ("list", "sentence"):
        print_instruction_set_rate(f"lac.run({kind})", "jieba.lcut(sentence)", "jieba.posseg.lcut(sentence)")
    for kind in ("query", "document"):
        print_instruction_set_rate(f"lac.run({kind})", f"jieba.lcut({kind})")
    print_instruction_set_rate("lac.analyze(sentence)", "lac.run(sentence)")


def benchmark_avx2(text: str, directory: Path) -> None:
    """Numba selects its target on import, so this needs a new process."""
    if CPU.name.startswith("avx") and CPU.name != "avx2":
        (directory / "sample.txt").write_text(text, encoding="utf-8")
        arguments = [str(directory / "sample.txt"), f"--characters={len(text)}", "--sections=run", "--no-header"]
        subprocess.run([sys.executable, __file__, *arguments], env=os.environ | AVX2_ENVIRONMENT, check=True)


def benchmark_tasks(text: str, _: Path) -> None:
    lac = LAC()
    functions: dict[str, Callable[[str], object]] = {
        "lac.run": lac.run,
        "hf_lac.jieba.lcut": hf_lac.jieba.lcut,
        "lac.redact": lac.redact,
        "lac.search_terms": lac.search_terms,
        "jieba.lcut_for_search": jieba.lcut_for_search,
        "lac.keywords": lac.keywords,
        "jieba.analyse.extract_tags": partial(jieba.analyse.extract_tags, topK=5),
    }
    baselines = {
        "hf_lac.jieba.lcut": "lac.run",
        "lac.search_terms": "jieba.lcut_for_search",
        "lac.keywords": "jieba.analyse.extract_tags",
        "lac.redact": "lac.run",
    }
    for kind in ("sentence", "document"):
        texts = split_text(text, kind)
        rates = measure_rates(len(text), {name: bind_texts(function, texts) for name, function in functions.items()})
        for name, baseline in baselines.items():
            print_rate(rates, name, baseline, suffix=f", {kind}s")


def benchmark_dictionaries(text: str, directory: Path) -> None:
    """The entries are jieba's own words, which match nearly everywhere: the slowest case."""
    lines = random.Random(0).sample(list(read_lines(Path(jieba.__file__).with_name("dict.txt")))[:-1], 300_000)
    dictionaries = {"load_customization": ["/".join(line.split()[::2]) for line in lines], "load_userdict": lines}
    sentences = split_text(text, "sentence")
    for method, entries in dictionaries.items():
        lac, path = LAC(), directory / method
        path.write_text("\n".join(entries), encoding="utf-8")
        getattr(LAC(), method)(entries[:1])  # excludes compilation from the loading time
        seconds = measure_seconds(partial(getattr(lac, method), path))
        jobs = {"with": bind_texts(lac.run, sentences), "without": bind_texts(LAC().run, sentences)}
        rates = measure_rates(len(text), jobs)
        comparison = f"{rates['with'] / rates['without']:.2f}× without; loads in {seconds:.1f} s"
        print_row(f"`lac.run(sentence)`, 300,000 entries from `{method}`", f"{rates['with'] / 1000:.0f}k", comparison)


def benchmark_startup(text: str, directory: Path) -> None:
    setups = [
        "import hf_lac; run = hf_lac.LAC().run",
        "import jieba.posseg; jieba.setLogLevel('ERROR'); run = jieba.posseg.lcut",
    ]
    programs = [f"{setup}; run('你好')" for setup in setups]
    ours, peer = (min(measure_seconds(partial(run_python, program)) for _ in range(3)) for program in programs)
    print_row("Process start to first result", f"{ours:.2f} s", f"`jieba.posseg` {peer:.2f} s")
    seconds = measure_seconds(partial(run_python, programs[0], NUMBA_CACHE_DIR=str(directory / "empty_cache")))
    print_row("The same, compiling the kernels", f"{seconds:.1f} s")

    path = directory / "sample.txt"
    path.write_text("\n".join(split_text(text, "sentence")), encoding="utf-8")
    program = "import sys; {}\nfor line in open(sys.argv[1], encoding='utf-8'): run(line)\n"
    program += "print(open('/proc/self/status').read())"
    our_memory, peer_memory = (format_memory(run_python(program.format(setup), path)) for setup in setups)
    print_row("Memory", our_memory, f"`jieba.posseg` {peer_memory}")


def format_memory(process_status: str) -> str:
    kibibytes = dict(re.findall(r"(\w+):\s*(\d+) kB", process_status))
    private, resident = (int(kibibytes[field]) * 1024 / 1e6 for field in ("RssAnon", "VmRSS"))
    return f"{private:.0f} MB private, {resident:.0f} MB resident"


def measure_command(path: Path, *options: str) -> tuple[float, str]:
    """Return the rate of `hf-lac` on FILE_LENGTH characters, start-up included, and its peak resident memory."""
    # Through a small parent, since a child's peak starts from its parent's size.
    program = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
    output = run_python(program, Path(sys.executable).with_name("hf-lac"), path, *options)
    seconds, kibibytes = map(float, output.split())
    return FILE_LENGTH / seconds, f"peak {kibibytes * 1024 / 1e6:.0f} MB"


def benchmark_command(text: str, directory: Path) -> None:
    text = (text * (FILE_LENGTH // len(text) + 1))[:FILE_LENGTH]
    text_path, table_path = directory / "input.txt", directory / "input.csv"
    text_path.write_text(text, encoding="utf-8")
    rate, peak = measure_command(text_path)
    print_row("`hf-lac`, one line", f"{rate / 1000:.0f}k", peak)
    for kind in ("document", "sentence"):
        texts = split_text(text, kind)
        text_path.write_text("\n".join(texts), encoding="utf-8")
        with table_path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
        rate, peak = measure_command(text_path)
        print_row(f"`hf-lac`, a text file of {kind}s", f"{rate / 1000:.0f}k", peak)
        table_rate, peak = measure_command(table_path, "--column=text")
        comparison = f"{table_rate / rate:.2f}× the text file; {peak}"
        print_row(f"`hf-lac`, a CSV table of {kind}s", f"{table_rate / 1000:.0f}k", comparison)

    os.sched_setaffinity(0, CORES[:2])
    parallel_rate, _ = measure_command(text_path, "--jobs=2")
    os.sched_setaffinity(0, CORES[:1])
    comparison = f"{parallel_rate / rate:.2f}× one job"
    print_row("`hf-lac --jobs 2`, a text file of sentences", f"{parallel_rate / 1000:.0f}k", comparison)


def benchmark_threads(text: str, _: Path) -> None:
    lac, lists = LAC(), [split_text(text, "sentence")] * 8
    os.sched_setaffinity(0, CORES[:2])
    with ThreadPoolExecutor(2) as pool:
        jobs = {"one": lambda: list(map(lac.run, lists)), "two": lambda: list(pool.map(lac.run, lists))}
        rates = measure_rates(len(lists) * len(text), jobs, 3, time.perf_counter)
    os.sched_setaffinity(0, CORES[:1])
    comparison = f"{rates['two'] / rates['one']:.2f}× one thread"
    print_row("`lac.run(list)`, two threads", f"{rates['two'] / 1000:.0f}k", comparison)


def benchmark_pipeline(text: str, _: Path) -> None:
    from hf_lac.model.modeling_lac import LacModel  # imports torch, which is slow
    from hf_lac.model.pipeline_lac import LacPipeline
    from hf_lac.model.tokenization_lac import LacTokenizer

    model, tokenizer = (cls.from_pretrained(BUNDLED_MODEL_DIRECTORY) for cls in (LacModel, LacTokenizer))
    pipeline, sentences = LacPipeline(model=model, tokenizer=tokenizer, device="cpu"), split_text(text, "sentence")
    jobs = {"pipeline(list)": partial(pipeline, sentences), "lac.run(list)": partial(LAC().run, sentences)}
    print_rate(measure_rates(len(text), jobs, 2), "pipeline(list)", "lac.run(list)", suffix=", torch")


SECTIONS = {
    "run": benchmark_run,
    "avx2": benchmark_avx2,
    "tasks": benchmark_tasks,
    "dictionaries": benchmark_dictionaries,
    "startup": benchmark_startup,
    "command": benchmark_command,
    "threads": benchmark_threads,
    "pipeline": benchmark_pipeline,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text_file", help="Chinese text; its whitespace is removed")
    parser.add_argument("--characters", type=int, default=20_000, help="the length of the timed sample")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS, help="default: all")
    parser.add_argument("--no-header", action="store_true", help="print only the table's rows")
    arguments = parser.parse_args()
    text = re.sub(r"\s", "", "".join(read_lines(arguments.text_file)))[: arguments.characters]
    jieba.setLogLevel("ERROR")
    os.sched_setaffinity(0, CORES[:1])
    os.environ |= {"OMP_NUM_THREADS": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    if not arguments.no_header:
        cpu_names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["CPU"]
        print(f"{cpu_names[0]}, {CPU.name}; rates are characters a second\n")
        print("| Interface | Measured | Compared |\n|---|--:|---|", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        for section in arguments.sections:
            SECTIONS[section](text, Path(directory))


if __name__ == "__main__":
    main()
