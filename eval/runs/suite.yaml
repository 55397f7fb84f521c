catalog: ../../catalog/workplace.jsonl
