import json
import random
import re

import pyarrow.parquet
import pytest
from datasets import ClassLabel, Dataset, Features, List, Value
from samples import SENTENCES, generate_messy_texts

from hf_lac import InputError
from hf_lac.core.tags import TAGS
from hf_lac.corpora.pku import parse_pku
from hf_lac.corpora.readers import read_sentences
from hf_lac.corpora.sentence import Sentence, split_sentence
from hf_lac.corpora.source import Source


def format_sentence(sentence):
    return " ".join(map("/".join, zip(sentence.words, sentence.tags, strict=True)))


def read_path(path, **options):
    return list(map(format_sentence, read_sentences(Source(path=str(path), **options), TAGS)))


@pytest.fixture
def read_corpus(tmp_path):
    def read_corpus(text, **options):
        (tmp_path / "corpus.txt").write_bytes(text.encode())
        return read_path(tmp_path / "corpus.txt", **options)

    return read_corpus


def dump_lines(*records):
    return "\n".join(json.dumps(record, ensure_ascii=False) for record in records)


def build_region(start, end, text, label):
    return {"start": start, "end": end, "text": text, "labels": [label]}


def build_task(text, *regions, **annotation):
    results = [{"type": "labels", "from_name": "label", "to_name": "text", "value": region} for region in regions]
    return {"id": 1, "data": {"text": text}, "annotations": [{"result": results, **annotation}], "predictions": []}


# Each of these files holds the two sentences of ENTITIES.
ENTITIES = ["李雷/PER 去/!LOC|PER 杭州/LOC", "好/!LOC|PER"]
REGIONS = [build_region(3, 5, "杭州", "LOC"), build_region(0, 2, "李雷", "PER")]
TOKEN_RECORDS = [
    {"tokens": list("李雷去杭州"), "ner_tags": ["B-PER", "I-PER", "O", "B-LOC", "I-LOC"]},
    {"tokens": ["好"], "ner_tags": ["O"]},
]
CLUENER_RECORDS = [
    {"text": "李雷去杭州", "label": {"PER": {"李雷": [[0, 1]]}, "LOC": {"杭州": [[3, 4]]}}},
    {"text": "好", "label": {}},
]
DOCCANO_RECORDS = [
    {
        "text": "李雷去杭州",
        "entities": [
            {"id": 1, "label": "PER", "start_offset": 0, "end_offset": 2},
            {"id": 2, "label": "LOC", "start_offset": 3, "end_offset": 5},
        ],
    },
    {"text": "好", "entities": []},
]
BIO_ROWS = "李 B-PER\n雷 I-PER\n去 O\n杭 B-LOC\n州 I-LOC\n\n好 O"
ENTITY_FILES = {
    "bio": BIO_ROWS,
    "tabs": BIO_ROWS.replace(" ", "\t"),
    "commas": "word,tag\n" + BIO_ROWS.replace(" ", ",").replace("\n\n", "\n,\n"),
    "commas_and_spaces": BIO_ROWS.replace(" ", ", "),
    "semicolons": BIO_ROWS.replace(" ", ";"),
    "bmes": "李 B-PER\n雷 E-PER\n去 O\n杭州 S-LOC\n\n好 O",
    "bilou": "李 B-PER\n雷 L-PER\n去 O\n杭州 U-LOC\n\n好 O",
    "iob1": "李 I-PER\n雷 I-PER\n去 O\n杭州 I-LOC\n\n好 O",
    "label_first": "B-PER 李雷\nO 去\nB-LOC 杭州\n\nO 好",
    "conll_2003": "-DOCSTART- -X- -X- O\n\n李雷 NR B-NP B-PER\n去 VV B-VP O\n杭州 NR B-NP B-LOC\n\n好 VA O O",
    "numbered": "# text = 李雷去杭州\n1\t李雷\tB-PER\t-\n2\t去\tO\t-\n3\t杭州\tB-LOC\t-\n\n1\t好\tO\t-",
    "weibo": "李0\tB-PER\n雷1\tI-PER\n去0\tO\n杭0\tB-LOC\n州1\tI-LOC\n\n好0\tO",
    "baidu": "text_a\tlabel\n李^雷^去^杭^州\tPER-B^PER-I^O^LOC-B^LOC-I\n好\tO".replace("^", "\x02"),
    "tagged_bio": "李/B-PER 雷/I-PER 去/O 杭/B-LOC 州/I-LOC\n好/O",
    "tagged_outside": "李雷/PER 去/O 杭州/LOC\n好/O",
    "tokens": dump_lines(*TOKEN_RECORDS),
    "words_bio": dump_lines(*({"words": each["tokens"], "tags": each["ner_tags"]} for each in TOKEN_RECORDS)),
    "cluener": dump_lines(*CLUENER_RECORDS),
    "doccano_entities": dump_lines(*DOCCANO_RECORDS),
    "doccano_label": dump_lines(
        {"text": "李雷去杭州", "label": [[3, 5, "LOC"], [0, 2, "PER"], [0, 1, "PER"]]}, {"data": "好", "label": []}
    ),
    "label_studio": json.dumps(
        [
            build_task("李雷去杭州", *REGIONS),
            build_task("跳过", was_cancelled=True),
            {"data": {"text": "未标"}, "annotations": []},
            build_task("好"),
        ],
        indent=2,
    ),
    "label_studio_min": json.dumps(
        [
            {"content": "李雷去杭州", "id": 1, "ner": REGIONS, "annotation_id": 1, "created_at": "2026"},
            {"content": "未标", "id": 2, "annotator": None, "annotation_id": None},
            {"content": "好", "id": 3, "annotation_id": 2},
        ]
    ),
}
FORMATS = [
    *((text, {}, ENTITIES) for text in ENTITY_FILES.values()),
    ("他/r 用/v 1/2/m\n\n//w /w", {}, ["他/r 用/v 1/2/m", "//w  /w"]),
    ("去/v  New York/LOC\t　/w 吧/xc", {}, ["去/v New York/LOC 　/w 吧/xc"]),
    ("他_r 用_v a_b_nz", {}, ["他/r 用/v a_b/nz"]),
    ("他 喜欢  猫", {}, ["他/* 喜欢/* 猫/*"]),
    ("他/s 喜/b 欢/e\n南/s 三/m", {"format": "tagged"}, ["他/* 喜欢/*", "南/s 三/m"]),
    ("19990101-01-001-001/m  [南方/s  日报/n]nt  报道/v", {}, ["南方日报/ORG 报道/v"]),
    ("他去杭州\tr-B v-B LOC-B LOC-I", {}, ["他/r 去/v 杭州/LOC"]),
    ("他 S\n图 B\n书 M\n馆 E\n\nA B\nB E", {}, ["他/* 图书馆/*", "AB/*"]),
    ("他 S-CWS\n喜 B-CWS\n欢 E-CWS", {}, ["他/* 喜欢/*"]),
    ("他\tr\n喜欢\tv\n\nNew York\tLOC\nTimes\tnz", {}, ["他/r 喜欢/v", "New York/LOC  /w Times/nz"]),
    ("他 r\n来 v\n\n好 a", {}, ["他/r 来/v", "好/a"]),
    ("去 O\nNew B-LOC\nYork I-LOC\nin O", {}, ["去/!LOC New York/LOC  /!LOC in/!LOC"]),
    ("去 O\nN B-LOC\nY I-LOC", {}, ["去/!LOC NY/LOC"]),
    ("# text = 用5G 打\n1 用 O\n2 5 B-nz\n3 G I-nz\n4 打 O", {"types": {"nz": "nz"}}, ["用/!nz 5G/nz  /!nz 打/!nz"]),
    ("1\t李\tB-PER\n2\t \tO\n3\t来\tO", {}, ["李/PER  /!PER 来/!PER"]),
    ("1 李 B-PER\n2   O\n3 来 O", {}, ["李/PER  /!PER 来/!PER"]),
    ("# a comment\n李 nr B-PER\n# w O\n来 v O", {}, ["李/PER #/!PER 来/!PER"]),
    ('李,B-PER\n,,O\n",",O\n",O\n ,O\n来,O', {}, ['李/PER ,/!PER ,/!PER "/!PER  /!PER 来/!PER']),
    ("北0 B-LOC\n10 O\n21 O", {}, ["北/LOC 1/!LOC 2/!LOC"]),
    ("去 O\nf B-LOC\ne\u0301 I-LOC", {}, ["去/!LOC fe\u0301/LOC"]),
    ('"说\x02"""\tv-B\x02w-B\n"\x02"\tw-B\x02w-B', {}, ['说/v "/w', '"/w "/w']),
    ("北 B-LOC\n\n2020 O", {}, ["北/LOC", "2020/!LOC"]),
    ("甲 B-NAME\n乙 B-JOB\n  O\n丙 O", {"types": {"NAME": "PER", "JOB": ""}}, ["甲/PER 乙/!  /!PER 丙/!PER"]),
    ("李雷/NAME 是/v 老师/JOB", {"types": {"NAME": "PER", "JOB": ""}}, ["李雷/PER 是/v 老/! 师/!"]),
    ("李雷/NAME 老师/JOB", {"types": {"NAME": "PER", "JOB": "O"}}, ["李雷/PER 老/!PER 师/!PER"]),
    ('{"words": ["甲", "乙"], "tags": ["NAME", "!NAME"]}', {"types": {"NAME": "PER"}}, ["甲/PER 乙/!PER"]),
    ('{"words": ["他", "来"], "tags": ["r", "v"]}\n{"words": ["ab", "cd"]}', {}, ["他/r 来/v", "ab/* cd/*"]),
    ('{"tokens": ["去", "京"], "ner_tags": [0, 1]}', {"types": {"0": "O", "1": "B-LOC"}}, ["去/!LOC 京/LOC"]),
    ('{"text": "😀李雷 ", "label": [[2, 5, "PER"]]}', {"format": "doccano"}, ["😀/!PER 李雷/PER  /!PER"]),
    ('{"text": "😀李雷", "label": [[1, 3, "PER"]]}', {"format": "jsonl"}, ["😀/!PER 李雷/PER"]),
    (
        dump_lines({"text": "读《边城》", "label": {"book": {"《边城》": [[1, 4]]}}}),
        {"types": {"book": "nw"}},
        ["读/!nw 《/!nw 边城/nw 》/!nw"],
    ),
    (
        "# text = 说don't stop\n"
        + "\n".join(row + "\t_" * 8 for row in ["1\t说", "2-3\tdon't", "2\tdo", "3\tnot", "3.1\t无", "4\tstop"]),
        {},
        ["说/* don't/*  /* stop/*"],
    ),
    ("1\t去\tO\n2\t杭州\tB-LOC", {"format": "conllu"}, ["去/* 杭州/*"]),
]


@pytest.mark.parametrize(("text", "options", "expected"), FORMATS)
def test_formats_are_detected_and_read(read_corpus, text, options, expected):
    assert read_corpus(text, **options) == expected
    assert read_corpus("\ufeff\r\n" + text.replace("\n", " \r\n") + "\r\n\r\n", **options) == expected


def test_tagged_reads_back_the_output_of_the_command(lac, tmp_path):
    texts = [*SENTENCES, " 他去 New York  了\t吗 / a/b　", "北 京 大 学", *generate_messy_texts(0, 200)]
    texts = [re.sub("[\r\n\ud800-\udfff]", " ", text) for text in texts if text]
    expected = [Sentence(*pair) for pair in lac.run(texts)]
    (tmp_path / "output.txt").write_text("\n".join(map(format_sentence, expected)), encoding="utf-8")
    assert list(read_sentences(Source(path=str(tmp_path / "output.txt"), format="tagged"))) == expected


@pytest.mark.parametrize("seed", range(5))
def test_labels_and_spans_of_random_sentences_agree(read_corpus, seed):
    generator = random.Random(seed)
    records, blocks = [], []
    for _ in range(30):
        text, spans, labels = "", [], []
        for tag in generator.choices(["PER", "LOC", "O"], k=generator.randint(1, 8)):
            word = "".join(generator.choices('甲乙丙丁#,;"1aOB/_', k=generator.randint(1, 3)))
            spans += [[len(text), len(text) + len(word), tag]] * (tag != "O")
            labels += [tag] * len(word) if tag == "O" else [f"B-{tag}"] + [f"I-{tag}"] * (len(word) - 1)
            text += word
        records.append({"text": text, "label": spans})
        blocks.append(list(zip(text, labels, strict=True)))
    expected = read_corpus(dump_lines(*records))
    for delimiter in " \t,;":
        assert read_corpus("\n\n".join("\n".join(map(delimiter.join, rows)) for rows in blocks)) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("王/nr 小明/nr 和/c 欧阳/nr 修远/nr 约翰/nr 玛丽/nr", "王小明/PER 和/c 欧阳修远/PER 约翰/PER 玛丽/PER"),
        ("２０２６年/t ３月/t 买/v 三/m 千/m 个/q 个/q", "２０２６年３月/TIME 买/v 三千个/m 个/q"),
        ("[杭州/ns 西湖/ns]ns 大型/b 雪白/z 吗/y 哎/e 摄/Vg", "杭州西湖/LOC 大型/a 雪白/a 吗/xc 哎/xc 摄/v"),
        ("非/h 金属/n 孩子/n 们/k 千方百计/i", "非金属/n 孩子们/n 千方百计/n|v|vn|a|d"),
        ("读/v 《/w 春天/t 的/u 故事/n 》/w [/w 注/n ]/w", "读/v 《/w 春天的故事/nw 》/w [/w 注/n ]/w"),
    ],
)
def test_pku_conversion(line, expected):
    assert format_sentence(parse_pku(line)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("今天天气很好，我们去公园。\n明天下雨。", "raw text"),
        ("今天天气很好 我们一起去公园\n明天可能下雨 记得带伞", "raw text"),
        ("北京\n上海\n广州", "word list"),
        ("今 天 天 气 很 好 ， 我 们 去 公 园", "its characters"),
        ("It is a fine day .", "neither Chinese words"),
        ("好吃\t1\n难吃\t0", "neither Chinese words"),
        ("云计算 5 n\n创新办 3 i", "dictionary"),
        ("我们|r 去|v 成都|LOC", "neither plain words"),
        ("我们#PN 去#VV 成都#NR", "neither plain words"),
        ("我们/ 喜欢/ 成都", "neither plain words"),
        ("我们 / 喜欢 / 成都", "neither plain words"),
        ("江/nr 大型/b 吗/y", "format='pku'"),
    ],
)
def test_ambiguous_files_are_refused(read_corpus, cause, text):
    with pytest.raises(InputError, match=rf"corpus\.txt, line 2: .*{cause}.*format="):
        read_corpus("\n" + text)


@pytest.mark.parametrize(
    ("text", "format_name", "message"),
    [
        ("分词 结果\n他\tr\n来\tv\n\n去\tv", "", "line 1: .*delete it if it is a title"),
        ("分词 结果\t\n他\tr\n来\tv\n\n去\tv", "", "line 1: .*delete it if it is a title"),
        ("Tagged words\n他,r\n来,v\n\n去,v", "", "line 1: .*delete it if it is a title"),
        ("他/r\n\n来/v 了", "tagged", "line 3: '了' is not word/tag"),
        ("他/r\n他/r 来 了/u", "", "line 2: '来' is not word/tag.*format='tagged'"),
        ("他/r\n来/verb", "tagged", "line 2: unknown tag 'verb'"),
        ("他/r\n1/2", "tagged", "line 2: unknown tag '2'"),
        ("他/r\n李/B-PER 来/v", "tagged", "line 2: the plain tag 'v' is mixed"),
        ("他们 喜欢 猫\n" * 9 + "他/r 来/v", "", "line 10: this line has tags"),
        ("他们 喜欢 猫\n" * 99 + "今天天气很好，我们去公园。" * 2, "", "line 100: .* is not segmented"),
        ("他/r\n[南方/s 日报/n", "pku", "line 2: the bracket before '南方' is not closed"),
        ("他/zz", "pku", "line 1: unknown PKU tag 'zz'"),
        ("text_a\tlabel\n甲\x02乙\tn-B", "", "line 2: 1 labels do not match"),
        ("text_a\tlabel\n好吃\t1", "", "line 2: expected text, a tab and labels"),
        ("李 B-PER\n雷\n", "columns", "line 2: expected a token and a label"),
        ("去 O\n吃 O\n面 B-FOOD\n", "columns", "line 3: unknown tag 'FOOD'"),
        ("去\tv\n面\tFOOD\n", "columns", "line 2: unknown tag 'FOOD'"),
        ("去\tv\tVV\n面\tn\tNN\n", "columns", "line 1: expected a column of tokens"),
        ("北0 B-LOC\n京1 I-LOC\n好 O", "", "line 3: expected a character and its index"),
        ("李雷/PER\n韩梅/per", "", "line 2: the tags 'PER' and 'per' look like one tag"),
        ("去 O\n吃 O\n", "", "line 1: the file marks no entity"),
        ("去 S\n吃 E\n", "", "line 1: the label 'E' of token 2 continues no word"),
        ("去 O\n北 B\n京 I\n", "", "line 1: the label 'B' has no type"),
        ("1\t去\n杭州\t_", "conllu", "line 2: expected a row number"),
        ('{"words": ["他"]}\n{"words": ', "jsonl", "line 2: Expecting value"),
        ('[\n{"words": ["他"]},\n{"words": }]', "", "line 3: Expecting value"),
        pytest.param("[" * 1_000_000, "json", "line 1: ", id="deep_nesting"),
        ('{"words": ["他"], "tags": []}', "jsonl", 'line 1: "tags" must be a list of 1'),
        ('{"tokens": ["他"], "ner_tags": [0]}', "", "line 1: the class id 0 has no name"),
        ('{"text": "他来了"}', "", "line 1: expected an object with .*format="),
        ('{"text": "他来了", "label": ["positive"]}', "", r"line 1: expected \[start, end, type\]"),
        ('{"text": "甲乙", "label": {"PER": {"乙": [[0, 0]]}}}', "jsonl", "line 1: '乙' is not at 0 to 0"),
        ('{"text": "甲乙", "label": [[1, 3, "PER"]]}', "", "line 1: the PER span from 1 to 3"),
        ('{"text": "甲乙丙", "label": [[0, 2, "PER"], [1, 3, "LOC"]]}', "", "line 1: the spans .* overlap"),
        ('{"text": "甲乙丙", "label": [[0, 2, "PER"], [0, 2, "LOC"]]}', "", "line 1: the spans .* overlap"),
        ('{"text": "😀李雷来", "label": [[2, 4, "PER"]]}', "", "line 1: .*ambiguous; set format='doccano'"),
        (json.dumps([build_task("甲乙", build_region(0, 1, "乙", "PER"))]), "", "record 1: '乙' is not at 0 to 1"),
        ("[1]", "jsonl", "record 1: expected an object"),
    ],
)
def test_errors_name_file_line_and_cause(read_corpus, text, format_name, message):
    with pytest.raises(InputError, match=r"corpus\.txt, " + message):
        read_corpus(text, format=format_name)


@pytest.mark.parametrize(("format_name", "message"), [("parquet", "not a readable Parquet"), ("xml", "unknown format")])
def test_a_wrong_format_is_an_error(read_corpus, format_name, message):
    with pytest.raises(InputError, match=r"corpus\.txt: " + message):
        read_corpus("他/r", format=format_name)


MAP_TYPE = pyarrow.map_(pyarrow.string(), pyarrow.map_(pyarrow.string(), pyarrow.list_(pyarrow.list_(pyarrow.int8()))))


@pytest.mark.parametrize(
    ("records", "schema"),
    [
        (TOKEN_RECORDS, None),
        (DOCCANO_RECORDS, None),
        (CLUENER_RECORDS, None),
        (CLUENER_RECORDS, pyarrow.schema({"text": pyarrow.string(), "label": MAP_TYPE})),
        ([record | {"label": json.dumps(record["label"])} for record in CLUENER_RECORDS], None),
    ],
)
def test_parquet_has_the_layouts_of_json(tmp_path, records, schema):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records, schema), tmp_path / "corpus.parquet")
    assert read_path(tmp_path / "corpus.parquet") == ENTITIES


@pytest.mark.parametrize("format_name", ["", "hub"])
def test_shards_are_read_in_order_with_their_class_names(tmp_path, format_name):
    features = Features(tokens=List(Value("string")), ner_tags=List(ClassLabel(names=["O", "B-LOC", "I-LOC"])))
    for index, text in enumerate(["去杭州", "在苏州"]):
        dataset = Dataset.from_dict({"tokens": [list(text)], "ner_tags": [[0, 1, 2]]}, features)
        dataset.to_parquet(tmp_path / f"train-{index}.parquet")
    assert read_path(tmp_path, format=format_name) == ["去/!LOC 杭州/LOC", "在/!LOC 苏州/LOC"]


def test_a_record_keeps_the_targets_of_a_teacher(tmp_path):
    targets = {field: [index] for index, field in enumerate(Sentence._field_defaults)}
    (tmp_path / "corpus.jsonl").write_text(json.dumps({"words": ["他"], "tags": ["r"], **targets}))
    assert list(read_sentences(Source(path=str(tmp_path / "corpus.jsonl")))) == [Sentence(["他"], ["r"], **targets)]


def test_a_data_set_selects_its_config(tmp_path):
    configs = "".join(f"- config_name: {name}\n  data_files: {name}.jsonl\n" for name in ("news", "chat"))
    (tmp_path / "README.md").write_text(f"---\nconfigs:\n{configs}---\n")
    for name in ("news", "chat"):
        (tmp_path / f"{name}.jsonl").write_text(dump_lines({"words": [name], "tags": ["n"]}))
    assert read_path(tmp_path, format="hub", config="chat") == ["chat/n"]


def test_a_data_set_requests_its_revision(monkeypatch):
    monkeypatch.setattr("datasets.load_dataset", lambda *_, revision, **__: Dataset.from_list([{"words": [revision]}]))
    assert read_path("user/corpus", format="hub", revision="v2") == ["v2/*"]


def test_long_sentences_are_split_at_punctuation_and_lose_nothing():
    words = ["一二", "。", "三", "，", "四五", "六", "七八九十百千万亿", "零"]
    parts = list(split_sentence(Sentence(words, ["n"] * 8, list(range(4 * 17)), [0.25] * (4 * 17)), 6))
    assert [part.text for part in parts] == ["一二。", "三，", "四五六", "七八九十百千万亿", "零"]
    assert [label for part in parts for label in part.soft_labels] == list(range(4 * 17))
