"""Results without images or models, for boards of any size and shape."""

import numpy as np

from forgeryzoo.benchmarks.metrics.result_file import build_result, result_path, result_text
from forgeryzoo.benchmarks.protocols.named import PROTOCOLS
from forgeryzoo.datamodules.common.hashing import digest
from helpers import put


def made_up(model, skill, data="set", forged=8, authentic=4, masks=True, role="test", trained_on=(), **marks):
    """A model whose pixel F1 is about `skill`, and that scores forgeries higher the more it has."""
    rng, floor, records = np.random.default_rng(list(f"{model} {data}".encode())), model == "all-forged", []
    for number in range(forged + authentic):
        label, area = int(number < forged), 1000 * (number < forged)
        score = 1.0 if floor else float(np.clip(0.5 + (label - 0.5) * skill * 0.6 + rng.normal(0, 0.15), 0, 1))
        hits = area if floor else round(area * np.clip(skill + rng.normal(0, 0.02), 0, 1))
        wrong = 2000 - area if floor else area - hits if label else 9 * (number % 2)
        counts = {"tp": hits, "fp": wrong, "fn": area - hits, "tn": 2000 - area - wrong} if masks or not label else {}
        named = {"id": f"{number}.png", "group": str(number), "content": digest(f"{data} {number}".encode())}
        records.append(named | {"label": label, "score": score, "flagged": int(score > 0.5)} | counts)
    weights = {"detector": "AllForged" if floor else "Made", "digest": digest(model.encode()), "threshold": 0.5}
    weights |= {"training_data_declared": True, "trained_on": list(trained_on)}
    about = {"data": data, "name": "test", "synthetic": False, "public_set": None, "subject": None, "forgeries": None}
    described = {"model": model, "role": role, "weights": weights, "cost": {}}
    return build_result(described, about | marks, PROTOCOLS["native"], records, [], [])


def saved(folder, results):
    for result in results:
        put(result_path(folder, result), result_text(result))
    return folder
