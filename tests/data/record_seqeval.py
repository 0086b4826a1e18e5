"""Records what seqeval makes of random tags, legal or not: python record_seqeval.py > seqeval.jsonl"""

import json
import random

from seqeval.metrics import classification_report
from seqeval.metrics.sequence_labeling import get_entities

generator = random.Random(0)
for letters in ["BI", "BIES"]:
    tags = ["O", "O"] + [f"{letter}-{kind}" for letter in letters for kind in ["a", "b-c"]]
    gold = [generator.choices(tags, k=generator.randint(1, 12)) for _ in range(40)]
    found = [[tag if generator.random() < 0.75 else generator.choice(tags) for tag in each] for each in gold]
    report = classification_report(gold, found, output_dict=True)
    scores = {name: {key: float(value) for key, value in report[name].items()} for name in ["a", "b-c", "micro avg"]}
    print(
        json.dumps({"gold": gold, "found": found, "entities": [get_entities(each) for each in gold], "scores": scores})
    )
