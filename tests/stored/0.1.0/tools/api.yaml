[{"name": "get_taxi", "description": "Look up the taxi.", "parameters": {"type": "object", "properties": {}}}]
