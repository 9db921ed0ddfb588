"""Classify short texts with scikit-learn, and save the classifier: python sklearn_classifier.py OUTPUT"""

import pickle
import sys
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from hf_lac import LAC

TOPIC_BY_TEXT = {
    "主队在足球联赛中三比一获胜": "sports",
    "篮球教练对球员的表现很满意": "sports",
    "她在游泳比赛中夺得冠军": "sports",
    "中央银行宣布下调贷款利率": "finance",
    "多家上市公司的股票今天大涨": "finance",
    "基金经理看好债券市场": "finance",
}

if __name__ == "__main__":
    classifier = make_pipeline(TfidfVectorizer(analyzer=LAC().search_terms), LinearSVC())
    classifier.fit(list(TOPIC_BY_TEXT), list(TOPIC_BY_TEXT.values()))
    print(*classifier.predict(["足球比赛今晚开始", "银行股票下跌"]))
    Path(sys.argv[1]).write_bytes(pickle.dumps(classifier))
