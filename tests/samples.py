"""Sentences and generators that the tests share."""

import os
import random
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

TAGGED = [
    "林晓峰/PER 昨天/TIME 在/p 杭州/LOC 参观/v 了/u 一家/m 工厂/n 。/w",
    "我们/r 明天/TIME 去/v 成都/LOC 看/v 熊猫/n 。/w",
    "周雨桐/PER 在/p 复旦大学/ORG 学习/v 历史/n 。/w",
    "这/r 本/q 书/n 非常/d 有趣/a ！/w",
    "小猫/n 在/p 窗台/n 上/f 睡觉/v 。/w",
    "他/r 买/v 了/u 三斤/m 苹果/n 和/c 两个/m 西瓜/n 。/w",
    "上海/LOC 的/u 春天/TIME 经常/d 下雨/v 。/w",
    "老师/n 认真/ad 地/u 批改/v 作业/n 。/w",
]
SENTENCES = [
    *("".join(item.rpartition("/")[0] for item in line.split()) for line in TAGGED),
    "市政府决定从下个月起调整地铁票价，并向社会公开征求意见。",
    "这款手机的电池很耐用，就是拍夜景的时候有点发热，总体还算满意。",
    "研究人员发现，海水温度每升高一度，珊瑚的生长速度就会明显下降。",
    "她把《边城》读了三遍，又给远在昆明的外婆写了一封长信。",
    "臺南的夜市裡擠滿了遊客，空氣中飄著烤魷魚的香味。",
    "请在2026年5月8日之前把报告发到 team@example.org，谢谢！",
    "华北电力设备有限公司上半年营收增长12.5%，董事长赵建国表示满意。",
    "用Python 3.12运行脚本，如果报错就把max_workers改成4。",
]

_FRAGMENTS = [
    *"的了是在我中国北京大学研究生命，。！《》",
    *" \t\n\x00\u200b\u200d\ufeff\u0301\ufe0f\ud800\udfff.-_/:@%'+#aZ09５é한ж𠮷❤",
    *[
        "\r\n",
        "[PAD]",
        "👨‍👩‍👧",
        "🇨🇳",
        "🇯",
        "👍🏽",
        "1️⃣",
        "3.14",
        "http://a.cn/x",
        "email",
        "C++",
        "研究生",
        "\u0600",
        "\u1100",
    ],
]


def generate_messy_texts(seed, count, max_fragment_count=30):
    generator = random.Random(seed)
    return ["".join(generator.choices(_FRAGMENTS, k=generator.randrange(max_fragment_count))) for _ in range(count)]


def run_python(*arguments, **options):
    """Standard output; a failure shows what the process wrote."""
    run = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)
    assert run.returncode == 0, run.stderr[-3000:]
    return run.stdout


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run_two_ranks(script, *arguments):
    launcher = ["-m", "torch.distributed.run", "--nproc_per_node=2", "--master_addr=127.0.0.1"]
    environment = os.environ | {"ACCELERATE_USE_CPU": "true", "CUDA_VISIBLE_DEVICES": ""}
    return run_python(
        *launcher, f"--master_port={find_free_port()}", ROOT / "scripts" / script, *arguments, env=environment
    )


def compute_agreement(first, second):
    """The fraction of the first analyses' words that the second have too, with the same tag."""
    first_words, second_words = (
        {(i, *word[:4]) for i, words in enumerate(each) for word in words} for each in (first, second)
    )
    return len(first_words & second_words) / len(first_words)
