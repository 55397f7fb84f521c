"""Recall@5 of English encoders by cosine alone, on the validation catalogs.

    python router/training/curve.py UPDATE_FILE...

Run it on updates that were trained on more and more of the corpus, to see what the data gives.
"""

import random
import sys
from collections import defaultdict
from statistics import mean

from augment import step_cases, with_results
from corpus import read_corpus
from splits import VALIDATION

from toolsift import Catalog, OnnxEncoder
from toolsift.encoding import embed, has_other_script
from toolsift.messages import read_request
from toolsift.ranking import tool_text
from toolsift.tuning._training_set import Query

CASES_FOR_A_CATALOG = 150


def recalls(encoder, catalogs) -> dict[str, list[float]]:
    found = defaultdict(list)
    for catalog in catalogs:
        rng = random.Random(catalog.name)
        tools = list(Catalog(catalog.tools))
        vectors = embed(encoder, [tool_text(tool) for tool in tools])
        cases = [case for case in catalog.cases if case.kind == "single"]
        cases += step_cases(with_results(catalog, rng), rng)
        for case in rng.sample(cases, min(len(cases), CASES_FOR_A_CATALOG)):
            request = read_request(case.request)
            text = Query.of(request, ()).text
            if not case.expected or has_other_script(text):
                continue
            order = (vectors @ embed(encoder, [text])[0]).argsort()[::-1]
            best = [tools[index].name for index in order if tools[index].name not in request.used]
            if request.is_under_way:
                kind, needed = "next steps", case.expected
            else:
                kind = "requests" if case.kind == "single" else "tasks"
                needed = case.expected + case.later
            found[kind].append(mean(name in best[:5] for name in needed))
    return found


if __name__ == "__main__":
    held_out = [each for each in read_corpus() if each.name in VALIDATION and each.tools]
    for update in sys.argv[1:]:
        measured = recalls(OnnxEncoder(update=update), [each for each in held_out if each.english])
        cells = [f"{kind} {100 * mean(each):.1f}" for kind, each in sorted(measured.items())]
        print(update, *cells, sep=" | ", flush=True)
